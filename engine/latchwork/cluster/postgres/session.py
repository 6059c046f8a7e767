"""One connection to PostgreSQL, which speaks the journal's SQL.

Statements go through psycopg's libpq layer, as one blocking call each. Its cursors give up the GIL
several times for a statement, and beside a busy thread each time costs 5 ms.
"""

import hashlib
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ConnStatus, DiagnosticField, ExecStatus, Format
from psycopg.pq.abc import PGresult

from latchwork.cluster.postgres.address import Address
from latchwork.errors import JournalError
from latchwork.journal.database import Row, Unavailable, marks

SCHEMA = "latchwork"
_MOST_PREPARED, _LONGEST_PREPARED = 400, 2000
_BYTES_PER_INSERT = 64 * 2**20  # PostgreSQL takes 1 GB in one message.
_GOOD = (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK, ExecStatus.EMPTY_QUERY)
# By SQLSTATE, or its start: shutting down, idle too long, and a primary that became a standby.
_UNREACHABLE = ("08", "57P", "25P03", "25006")
_CONTENDED = ("40001", "40P01", "55P03")
_OUT_OF_ORDER = ("53", "58")  # Out of disk or memory, and errors of the server's own system.
# A batch grows a table a thousandfold before its statistics are gathered again. Each of the
# journal's statements is written for an index, so the planner is left no other way. It still reads
# all of an index that it believes to be nearly empty, so a lookup by key is a subquery rather than
# a join, and names no condition of a partial index.
SETTINGS = f"""
SET search_path = {SCHEMA}; SET client_min_messages = error; SET jit = off;
SET statement_timeout = 0; SET lock_timeout = 0; SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_material = off;
SET enable_hashjoin = off; SET enable_mergejoin = off; SET max_parallel_workers_per_gather = 0;
SET default_transaction_isolation = 'read committed';
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off'
"""


class Unreachable(Unavailable):
    """The connection is gone, or cannot be made."""


class Contended(JournalError):
    """The transaction was in another's way, and may be tried again."""


def application_name(owner: str) -> str:
    return f"latchwork {owner}"


def parameters_of(address: Address, owner: str) -> dict[str, Any]:
    ours = {"application_name": application_name(owner), "client_encoding": "UTF8"}
    return address.parameters | ours


class PostgresSession:
    def __init__(self, address: Address, owner: str) -> None:
        self._journal_name = address.name
        try:
            self._connection = psycopg.connect(autocommit=True, **parameters_of(address, owner))
        except (psycopg.Error, UnicodeError) as error:
            raise self._unreachable(str(error)) from None
        self.libpq = self._connection.pgconn
        # Another thread can safely shut this copy, even while the connection is being closed.
        self._socket = socket.socket(fileno=socket.dup(self.libpq.socket))
        self._adapter = Transformer(self._connection)
        self._prepared: dict[str, bytes] = {}
        self._columns: dict[str, _Columns] = {}

    @property
    def is_open(self) -> bool:
        return self.libpq.status == ConnStatus.OK

    def close(self) -> None:
        self._connection.close()
        self._socket.close()

    def cut(self) -> None:
        """Makes a statement that waits for the server fail now. It is safe from any thread."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def script(self, sql: str) -> list[Row]:
        """Any number of statements, without parameters. Gives the rows of the last."""
        result = self._checked(self.libpq.exec_, sql.encode())
        return self._loaded(result) if result.ntuples else []

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        return self._run(sql, parameters).command_tuples or 0

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._loaded(self._run(sql, parameters))

    def insert(self, into: str, rows: Sequence[Row], on_conflict: str = "") -> int:
        if not rows:
            return 0
        if len(rows) == 1:
            sql = f"INSERT INTO {into} VALUES ({marks(len(rows[0]))}) {on_conflict}"
            return self.execute(sql, rows[0])
        columns = self._columns_of(into)
        casts = ", ".join(f"?::{name}[]" for name in columns.names)
        sql = f"INSERT INTO {into} SELECT * FROM unnest({casts}) {on_conflict}"
        return sum(self.execute(sql, arrays) for arrays in columns.arrays(rows))

    @contextmanager
    def lent(self) -> Iterator[psycopg.Connection[Any]]:
        """The connection, for a library that wraps psycopg's errors in its own."""
        try:
            yield self._connection
        except Exception as error:
            if not isinstance(cause := error.__cause__, psycopg.Error):
                raise
            raise self._failure(
                cause.sqlstate or "", cause.diag.message_primary or str(cause)
            ) from None

    def through(self, index: str) -> str:
        return ""

    def at(self, table: str, chain: str, addresses: Sequence[str]) -> tuple[str, list[Any]]:
        # Given a list, a planner that has seen mostly short chains reads the whole of a long one.
        # The OFFSET keeps it from making a join of this.
        sql = f"""(SELECT found.* FROM unnest(?::text[]) wanted, LATERAL (
                   SELECT * FROM {table} WHERE chain = ? AND address = wanted OFFSET 0) found)"""
        return sql, [list(addresses), chain]

    def lock(self, name: str) -> None:
        self._run("SELECT pg_advisory_xact_lock(?)", [_lock_number(name)])

    def share(self, name: str) -> None:
        self._run("SELECT pg_advisory_xact_lock_shared(?)", [_lock_number(name)])

    def _run(self, sql: str, parameters: Sequence[Any]) -> PGresult:
        # Parameters have no type of their own, so the server gives each that of its place.
        values = [it if it is None or type(it) is bytes else self._text(it) for it in parameters]
        formats = [type(it) is bytes for it in parameters]
        libpq, name, results = self.libpq, self._prepared.get(sql), Format.BINARY
        if name is None:
            numbered = _numbered(sql) if parameters else sql.encode()
            if len(self._prepared) >= _MOST_PREPARED or len(sql) > _LONGEST_PREPARED:
                return self._checked(libpq.exec_params, numbered, values, None, formats, results)
            name = b"s%d" % len(self._prepared)
            self._checked(libpq.prepare, name, numbered)
            self._prepared[sql] = name
        return self._checked(libpq.exec_prepared, name, values, formats, results)

    def _text(self, value: object) -> bytes:
        if isinstance(value, str):
            return _storable(value).encode()
        if isinstance(value, int):
            return b"%d" % value
        return bytes(self._adapter.get_dumper(value, PyFormat.TEXT).dump(value) or b"")

    def _columns_of(self, into: str) -> "_Columns":
        if into not in self._columns:
            table, _, names = into.rstrip(") ").partition("(")
            empty = self._run(f"SELECT {names} FROM {table} LIMIT 0", ())
            oids = [empty.ftype(column) for column in range(empty.nfields)]
            self._columns[into] = _Columns(self._connection, oids)
        return self._columns[into]

    def _loaded(self, result: PGresult) -> list[Row]:
        self._adapter.set_pgresult(result)
        try:
            return self._adapter.load_rows(0, result.ntuples, tuple)
        finally:
            self._adapter.set_pgresult(None)

    def _checked(self, call: Any, *arguments: Any) -> PGresult:
        try:
            result: PGresult = call(*arguments)
        except psycopg.OperationalError as error:
            self.close()
            raise self._unreachable(str(error)) from None
        if result.status in _GOOD:
            return result
        state = (result.error_field(DiagnosticField.SQLSTATE) or b"").decode()
        said = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
        raise self._failure(state, said.decode(errors="replace"))

    def _failure(self, state: str, cause: str) -> JournalError:
        if not self.is_open or not state or state.startswith(_UNREACHABLE):
            self.close()
            return self._unreachable(cause)
        kind = Contended if state in _CONTENDED else JournalError
        if state.startswith(_OUT_OF_ORDER):
            kind = Unavailable
        return kind(f"The journal {self._journal_name} cannot be used: {cause}.")

    def _unreachable(self, cause: str) -> Unreachable:
        first_line = " ".join(cause.strip().partition("\n")[0].split()).rstrip(".")
        return Unreachable(f"The journal {self._journal_name} cannot be reached: {first_line}.")


class _Columns:
    """Turns rows into one array for each column, so that any number take the same statement."""

    def __init__(self, connection: psycopg.Connection[Any], oids: Sequence[int]) -> None:
        types = [connection.adapters.types[oid] for oid in oids]
        self.names = [kind.name for kind in types]
        self._adapter = Transformer(connection)
        self._adapter.set_dumper_types([kind.array_oid for kind in types], Format.BINARY)

    def arrays(self, rows: Sequence[Row]) -> Iterator[list[bytes]]:
        """For one statement, or for several if the rows are large."""
        columns = [
            [it and _storable(it) for it in column] if name == "text" else list(column)
            for name, column in zip(self.names, zip(*rows, strict=True), strict=True)
        ]
        blobs = (it for name, it in zip(self.names, columns, strict=True) if name == "bytea")
        size = sum(sum(map(len, filter(None, column))) for column in blobs)
        if size > _BYTES_PER_INSERT and len(rows) > 1:
            yield from self.arrays(rows[: len(rows) // 2])
            yield from self.arrays(rows[len(rows) // 2 :])
        else:
            dumped = self._adapter.dump_sequence(columns, [PyFormat.BINARY] * len(columns))
            yield [bytes(array or b"") for array in dumped]


def _lock_number(name: str) -> int:
    digest = hashlib.sha256(f"{SCHEMA} {name}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:8], signed=True)


def _storable(text: str) -> str:
    """PostgreSQL's text holds neither NUL nor half a surrogate pair."""
    if not text.isascii():
        text = text.encode(errors="backslashreplace").decode()
    return text.replace("\0", "\ufffd")


@lru_cache(maxsize=256)
def _numbered(sql: str) -> bytes:
    first, *rest = sql.split("?")
    return "".join([first, *(f"${n}{part}" for n, part in enumerate(rest, 1))]).encode()
