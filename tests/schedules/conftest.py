import pytest

from tests.schedules.world import World


@pytest.fixture
def world(tmp_path, request):
    """On SQLite; or on each database, for a test that also asks for `journal`."""
    on_each = "journal" in request.fixturenames
    return World(tmp_path, request.getfixturevalue("journal") if on_each else None)
