"""Reads a file as a batch's source would."""

import pytest

from latchwork_bindings.sources.files import file_items
from latchwork_circuits.errors import DataError
from latchwork_circuits.loading import load_file_options


def read(folder, content, name="a.csv", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [item for item, _ in file_items(name, load_file_options(options), folder, ())]


def refusal(folder, content, name="a.csv", **options):
    with pytest.raises(DataError) as caught:
        read(folder, content, name, **options)
    assert caught.value.code == "BAD_SOURCE"
    return caught.value.message
