import pytest

from tests.cli.harness import Folder


@pytest.fixture
def cli(tmp_path):
    with Folder(tmp_path / "project") as folder:
        yield folder
