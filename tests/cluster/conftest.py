import pytest

from tests.cluster.world import Cluster


@pytest.fixture
async def cluster(postgres_url):
    async with Cluster(postgres_url) as engines:
        yield engines
