"""A floor: the fewest commits that make each result durable before the next call in its place."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from benchmarks.calls import Ready, Setup
from benchmarks.contenders.connections import CountingConnection, audit_journal
from benchmarks.jobs import CALLS_IN_A_ROW, DEGREE


@asynccontextmanager
async def prepare(setup: Setup) -> AsyncIterator[Ready]:
    job, function = setup.job, setup.calls.function(setup.job)

    async def wave(numbers: list[int]) -> list[int]:
        results = [await function({"n": n}) for n in numbers]
        rows = [(b"%d" % result,) for result in results]
        connection.executemany("INSERT INTO results (result) VALUES (?)", rows)
        connection.commit()
        return results

    async def run(size: int) -> list[int]:
        values: list[int] = []
        if job.shape == "batch":
            for first in range(0, size, DEGREE):
                values += await wave(list(range(first, min(size, first + DEGREE))))
            return values
        many = job.shape == "executions"
        values = list(range(size)) if many else [0]
        for _ in range(CALLS_IN_A_ROW if many else size):
            values = await wave(values)
        return values

    async def audit() -> None:
        audit_journal(setup.journal, "results", job.calls)

    with closing(sqlite3.connect(setup.journal, factory=CountingConnection)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("CREATE TABLE IF NOT EXISTS results (id INTEGER PRIMARY KEY, result)")
        yield Ready(run, lambda: CountingConnection.commits, audit)
