"""A floor: the webhook's requests from one aiohttp session, with nothing recorded."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import aiohttp

from benchmarks.calls import Ready, Setup
from benchmarks.contenders.pool import run_in_pool


@asynccontextmanager
async def prepare(setup: Setup) -> AsyncIterator[Ready]:
    async def post(payload: dict[str, int]) -> int:
        async with session.post(setup.url, json=payload) as response:
            return int(await response.json())

    async with aiohttp.ClientSession(raise_for_status=True) as session:
        yield Ready(partial(run_in_pool, setup.job, post))
