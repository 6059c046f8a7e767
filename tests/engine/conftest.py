import pytest

from tests.engine.desk import Desk


@pytest.fixture
def desk():
    return Desk()
