"""The journal in a SQLite file, or in memory."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from typing import Any

from latchwork.errors import JournalError
from latchwork.journal.database import Row, marks

# Another process may hold the write lock for as long as it takes to prune a huge batch.
_BUSY_SECONDS = 120
# Each size is a prepared statement of its own, so rows go in a few fixed sizes.
_INSERT_SIZES = (100, 25, 5, 1)
_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class SqliteSession:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        return self.connection.execute(sql, parameters).rowcount

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self.connection.execute(sql, parameters).fetchall()

    def insert(self, into: str, rows: Sequence[Row], on_conflict: str = "") -> int:
        # `executemany` would give up the GIL, and wait to get it back, for every row.
        done = written = 0
        for size in _INSERT_SIZES:
            while len(rows) - done >= size:
                sql = _insert_sql(into, len(rows[0]), size, on_conflict)
                written += self.execute(sql, [*chain.from_iterable(rows[done : done + size])])
                done += size
        return written

    def through(self, index: str) -> str:
        # Without statistics, SQLite prefers the primary key to a far smaller partial index.
        return f"INDEXED BY {index}"

    def at(self, table: str, chain: str, addresses: Sequence[str]) -> tuple[str, list[Any]]:
        sql = f"(SELECT * FROM {table} WHERE chain = ? AND address IN ({marks(len(addresses))}))"
        return sql, [chain, *addresses]

    def lock(self, name: str) -> None:
        """SQLite has one writer at a time already."""


@lru_cache(maxsize=128)
def _insert_sql(into: str, width: int, size: int, on_conflict: str) -> str:
    return f"INSERT INTO {into} VALUES {','.join([f'({marks(width)})'] * size)} {on_conflict}"


class SqliteDatabase:
    types = MappingProxyType(
        {
            "name": "TEXT",
            "bytes": "BLOB",
            "time": "REAL",
            "serial": "INTEGER PRIMARY KEY",
            "clustered": "WITHOUT ROWID",
        }
    )

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.name = "in memory" if path is None else str(path)
        self._idle_readers: list[SqliteSession] = []
        self._closed = False
        # A database in memory has one connection, which readers share with the writer.
        self._turn = threading.RLock()
        try:
            if path is not None:
                _create_privately(path)
            self._writer = self._connect()
        except OSError as error:
            raise self._explained(error) from error
        try:
            self._prepare()
        except (sqlite3.Error, JournalError) as error:
            self.close()
            if isinstance(error, JournalError):
                raise
            raise self._explained(error) from error

    @contextmanager
    def writing(self) -> Iterator[SqliteSession]:
        with self._turn, self._transaction(self._writer, "BEGIN IMMEDIATE") as session:
            yield session

    @contextmanager
    def reading(self) -> Iterator[SqliteSession]:
        if self.path is None:
            with self._turn:
                within = self._writer.connection.in_transaction
                with nullcontext(self._writer) if within else self.writing() as session:
                    yield session
            return
        try:
            reader = self._idle_readers.pop()
        except IndexError:
            reader = self._connect()
        try:
            with self._transaction(reader, "BEGIN") as session:
                yield session
        finally:
            if self._closed:
                reader.connection.close()
            else:
                self._idle_readers.append(reader)

    def has_table(self, session: Any, table: str) -> bool:
        tables = {name for (name,) in session.rows("SELECT name FROM sqlite_master")}
        if tables and "latchwork_format" not in tables:
            raise JournalError(f"{self.name} is a database of some other program, not a journal.")
        return table in tables

    def close(self) -> None:
        self._closed = True
        while self._idle_readers:
            self._idle_readers.pop().connection.close()
        with self._turn:
            self._writer.connection.close()

    def _connect(self) -> SqliteSession:
        try:
            return SqliteSession(
                sqlite3.connect(
                    self.path or ":memory:",
                    timeout=_BUSY_SECONDS,
                    isolation_level=None,
                    check_same_thread=False,
                    cached_statements=256,
                )
            )
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _prepare(self) -> None:
        connection = self._writer.connection
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive.
        connection.execute("PRAGMA journal_size_limit = 67108864")
        # Flushing a log that is being overwritten is far quicker than flushing one that grows.
        connection.execute("PRAGMA wal_autocheckpoint = 200")
        # Debian builds SQLite to overwrite whatever it frees, which doubles the writes.
        connection.execute("PRAGMA secure_delete = FAST")
        self.has_table(self._writer, "")
        give_up_at = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                # When two processes make this switch at once, SQLite refuses one without waiting.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _transaction(self, session: SqliteSession, begin: str) -> Iterator[SqliteSession]:
        connection = session.connection
        try:
            try:
                connection.execute(begin)
                yield session
                connection.execute("COMMIT")
            except BaseException:
                connection.rollback()
                raise
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _explained(self, error: sqlite3.Error | OSError) -> JournalError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _FULL:
            return JournalError(
                f"The journal {self.name} cannot be written ({error}). If the disk is full, free"
                " some space. What was committed is kept, and can be resumed."
            )
        if code in _DAMAGED:
            return JournalError(
                f"The journal {self.name} is damaged, or is not a journal ({error}). Restore it"
                " from a backup, or salvage a copy with the `.recover` command of sqlite3."
            )
        cause = error.strerror if isinstance(error, OSError) else error
        return JournalError(f"The journal {self.name} cannot be used: {cause}.")


def _create_privately(path: Path) -> None:
    """SQLite gives its side files the mode of the main one."""
    if path.exists():
        return  # Closing any descriptor of the file would drop this process's locks on it.
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.parent.name == ".latchwork":
        (path.parent / ".gitignore").write_text("*\n")
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
