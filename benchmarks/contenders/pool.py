"""A floor: the calls on anyio tasks, with nothing recorded."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

import anyio

from benchmarks.calls import Ready, Setup
from benchmarks.jobs import CALLS_IN_A_ROW, DEGREE, Job


async def run_in_pool(
    job: Job, call: Callable[[dict[str, int]], Awaitable[int]], size: int
) -> list[int]:
    match job.shape:
        case "batch":
            values, turns, workers = list(range(size)), 1, DEGREE
        case "executions":
            values, turns, workers = list(range(size)), CALLS_IN_A_ROW, size
        case _:
            values, turns, workers = [0], size, 1
    indexes = iter(range(len(values)))

    async def work() -> None:
        for index in indexes:
            for _ in range(turns):
                values[index] = await call({"n": values[index]})

    async with anyio.create_task_group() as group:
        for _ in range(workers):
            group.start_soon(work)
    return values


@asynccontextmanager
async def prepare(setup: Setup) -> AsyncIterator[Ready]:
    function, threads = setup.calls.function(setup.job), anyio.CapacityLimiter(DEGREE)

    async def call(payload: dict[str, int]) -> int:
        if setup.job.call == "blocking":
            return int(await anyio.to_thread.run_sync(function, payload, limiter=threads))
        await anyio.lowlevel.checkpoint()  # Or one worker would take every item.
        return int(await function(payload))

    yield Ready(partial(run_in_pool, setup.job, call))
