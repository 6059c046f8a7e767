"""Counts a peer's commits, and checks that they are as durable as the report says."""

import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.jobs import RunFailed

SYNCHRONOUS_FULL = 2


class CountingConnection(sqlite3.Connection):
    commits = 0  # Of all connections: a process runs one job.
    _changes = 0

    def commit(self) -> None:
        if self.total_changes != self._changes:  # A commit of nothing flushes nothing.
            self._changes = self.total_changes
            CountingConnection.commits += 1
        super().commit()


def audit_journal(journal: Path, table: str, calls: int) -> None:
    with closing(sqlite3.connect(journal)) as connection:
        (mode,) = connection.execute("PRAGMA journal_mode").fetchone()
        # No peer sets this, so theirs is the default that a new connection shows.
        (synchronous,) = connection.execute("PRAGMA synchronous").fetchone()
        (rows,) = connection.execute(f"SELECT count(*) FROM {table}").fetchone()
    if (mode, synchronous) != ("wal", SYNCHRONOUS_FULL):
        raise RunFailed(f"Its journal has journal_mode={mode} and synchronous={synchronous}.")
    if rows < calls:
        raise RunFailed(f"It recorded {rows:,} rows for {calls:,} calls.")
