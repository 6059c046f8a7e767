"""The jobs as DBOS workflows. A batch is steps of one workflow, which costs less than a queue."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from typing import Any

from dbos import DBOS

from benchmarks.calls import Ready, Setup
from benchmarks.contenders.connections import CountingConnection, audit_journal
from benchmarks.jobs import CALLS_IN_A_ROW, DEGREE

Workflow = Callable[..., Awaitable[Any]]


def async_workflows(step: Callable[[Any], Any]) -> tuple[Workflow, Workflow]:
    @DBOS.workflow()
    async def batch(numbers: list[int]) -> list[int]:
        results: list[int] = []
        # In waves, since steps must start in an order that a replay repeats.
        for first in range(0, len(numbers), DEGREE):
            wave = numbers[first : first + DEGREE]
            results += await asyncio.gather(*(step({"n": n}) for n in wave))
        return results

    @DBOS.workflow()
    async def sequence(n: int, turns: int) -> int:
        for _ in range(turns):
            n = await step({"n": n})
        return n

    return batch, sequence


def blocking_workflows(step: Callable[[Any], Any]) -> tuple[Workflow, Workflow]:
    @DBOS.workflow()
    def batch(numbers: list[int]) -> list[int]:
        return [step({"n": n}) for n in numbers]

    @DBOS.workflow()
    def sequence(n: int, turns: int) -> int:
        for _ in range(turns):
            n = step({"n": n})
        return n

    return (
        lambda numbers: asyncio.to_thread(batch, numbers),
        lambda n, turns: asyncio.to_thread(sequence, n, turns),
    )


@asynccontextmanager
async def prepare(setup: Setup) -> AsyncIterator[Ready]:
    job = setup.job
    with closing(sqlite3.connect(setup.journal)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")  # It stays with the file.
    # Conductor is off without a key, and this version has no admin server.
    DBOS(
        config={
            "name": "benchmark",
            "application_version": "1",
            "system_database_url": f"sqlite:///{setup.journal}",
            "db_engine_kwargs": {"connect_args": {"factory": CountingConnection}},
            # With the default 20, writers sleep in SQLite's busy handler and a batch is slower.
            "sys_db_pool_size": 2,
            "enable_otlp": False,
            "log_level": "ERROR",
        }
    )
    step = DBOS.step()(setup.calls.function(job))
    batch, sequence = (blocking_workflows if job.call == "blocking" else async_workflows)(step)

    async def run(size: int) -> list[int]:
        match job.shape:
            case "batch":
                return list(await batch(list(range(size))))
            case "executions":
                every = (sequence(n, CALLS_IN_A_ROW) for n in range(size))
                return await asyncio.gather(*every)
            case _:
                return [await sequence(0, size)]

    async def audit() -> None:
        audit_journal(setup.journal, "operation_outputs", job.calls)

    DBOS.launch()
    try:
        yield Ready(run, lambda: CountingConnection.commits, audit)
    finally:
        DBOS.destroy()
