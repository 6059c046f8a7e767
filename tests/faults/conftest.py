import pytest

from tests.cli.harness import Folder
from tests.faults.project import FUNCTIONS


@pytest.fixture
def cli(tmp_path):
    with Folder(tmp_path / "project") as folder:
        folder.functions(FUNCTIONS)
        yield folder
