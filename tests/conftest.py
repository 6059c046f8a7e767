import pytest

pytest_plugins = ["tests.postgres_server"]


@pytest.fixture(params=["sqlite", "postgres"])
def journal(request, tmp_path):
    """A fresh journal, on each database in turn."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return tmp_path / "journal.db"
