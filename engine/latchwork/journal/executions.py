"""Rows of the `executions` table, and how one is admitted: by key, and within `max_running`."""

import os
from base64 import b32hexencode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import astuple, replace

from latchwork.errors import NotFound
from latchwork.journal.database import Session, marks
from latchwork.statuses import Status

LONGEST_ID = 64


class ExecutionRow(Struct, kw_only=True):
    id: str
    chain: str
    generation: int = 0
    circuit_id: str
    name: str
    key: str | None = None
    origin: str
    parent_id: str | None = None
    retry_of: str | None = None
    max_running: int | None = None
    started_at: float
    definitions: str
    plan: bytes
    input: bytes
    status: Status = "running"
    ended_at: float | None = None
    output: bytes | None = None
    error: bytes | None = None
    total: int = 0
    succeeded: int = 0
    failed: int = 0
    reverted: int = 0
    history_length: int = 0
    backgrounds: int = 0
    owner: str | None = None
    token: str | None = None
    wake_at: float | None = None
    aborting: int = 0


_FIELDS = ExecutionRow.__struct_fields__
_COLUMNS = ", ".join(_FIELDS)


def new_id(now: float) -> str:
    """Ids begin with the time, so that the rows of recent executions lie together."""
    raw = (int(now * 100) % 2**40).to_bytes(5) + os.urandom(10)
    return b32hexencode(raw).decode().lower()[:20]


def select(session: Session, where: str, parameters: Sequence[Any] = ()) -> list[ExecutionRow]:
    rows = session.rows(f"SELECT {_COLUMNS} FROM executions WHERE {where}", parameters)
    return [ExecutionRow(**dict(zip(_FIELDS, row, strict=True))) for row in rows]


def find(session: Session, execution_id: str) -> ExecutionRow | None:
    if not (execution_id.isascii() and execution_id.isalnum()):
        return None
    return next(iter(select(session, "id = ?", [execution_id])), None)


def remains_of(session: Session, execution_id: str) -> ExecutionRow | None:
    """What pruning left of an execution that had a key."""
    if not (execution_id.isascii() and execution_id.isalnum()):
        return None
    sql = "SELECT remains FROM execution_keys WHERE execution_id = ? AND remains IS NOT NULL"
    found = session.rows(sql, [execution_id])
    return msgpack.decode(found[0][0], type=ExecutionRow) if found else None


def get(session: Session, execution_id: str) -> ExecutionRow:
    if (row := find(session, execution_id)) is not None:
        return row
    if remains_of(session, execution_id) is not None:
        raise NotFound(f"The execution {execution_id} was pruned; only its key is left.")
    raise NotFound(f"There is no execution {execution_id[:LONGEST_ID]!r} in this journal.")


def latest_of(session: Session, chain: str) -> ExecutionRow:
    return select(session, "chain = ? ORDER BY generation DESC LIMIT 1", [chain])[0]


def lock_chain(session: Session, chain: str) -> bool:
    """Keeps others from retrying or pruning it. False if its first has not ended, or is gone.

    It locks a row, since a family can have more chains than PostgreSQL has room for named locks.
    """
    sql = "UPDATE executions SET aborting = aborting WHERE id = ? AND ended_at IS NOT NULL"
    return session.execute(sql, [chain]) == 1


def insert(session: Session, row: ExecutionRow) -> bool:
    """False if it is there already."""
    sql = f"INSERT INTO executions ({_COLUMNS}) VALUES ({marks(len(_FIELDS))})"
    return session.execute(f"{sql} ON CONFLICT DO NOTHING", astuple(row)) == 1


def save_values(session: Session, chain: str, parts: Mapping[str, bytes]) -> None:
    rows = [(chain, digest, body) for digest, body in parts.items()]
    session.insert("large_values (chain, digest, body)", rows, "ON CONFLICT DO NOTHING")


@dataclass(frozen=True, slots=True)
class Launch:
    """An execution that has been checked, and is ready to be admitted."""

    row: ExecutionRow
    definitions: bytes
    large_values: Mapping[str, bytes] = field(default_factory=dict)
    companions: Sequence["Launch"] = ()  # Admitted with it, if it is new.

    def owned_by(self, owner: str) -> "Launch":
        companions = [companion.owned_by(owner) for companion in self.companions]
        row = replace(self.row, owner=owner)
        return Launch(row, self.definitions, self.large_values, companions)

    @property
    def id(self) -> str:
        return self.row.id

    def admit(self, session: Session) -> str:
        """Gives the id of the new execution, or of the one that it joins."""
        return self.enter(session, None)[0]

    def enter(self, session: Session, token: str | None) -> tuple[str, ExecutionRow | None]:
        """Also gives the new row, if there is one. With a token, the caller drives it at once."""
        row = self.row
        if row.retry_of is not None:
            lock_chain(session, row.chain)
            get(session, row.chain)  # It may have been pruned meanwhile.
            if (latest := latest_of(session, row.chain)).generation >= row.generation:
                return latest.id, None
        elif row.key is not None and (earlier := _take_key(session, row)) != row.id:
            return earlier, None
        if not session.rows("SELECT 1 FROM definitions WHERE digest = ?", [row.definitions]):
            pinned = [(row.definitions, self.definitions)]
            session.insert("definitions (digest, circuits)", pinned, "ON CONFLICT DO NOTHING")
        if row.max_running is not None and _must_queue(session, row.circuit_id, row.max_running):
            row = replace(row, status="queued")
        else:
            row = replace(row, token=token, wake_at=None if token else row.started_at)
        if not insert(session, row):
            return row.id, None
        save_values(session, row.chain, self.large_values)
        for companion in self.companions:
            companion.admit(session)
        return row.id, row


def _take_key(session: Session, row: ExecutionRow) -> str:
    key = (row.circuit_id, row.key)
    into = "execution_keys (circuit_id, key, execution_id)"
    session.insert(into, [(*key, row.id)], "ON CONFLICT DO NOTHING")
    sql = "SELECT execution_id FROM execution_keys WHERE circuit_id = ? AND key = ?"
    holder: str = session.rows(sql, key)[0][0]
    return holder


def _active(session: Session, circuit_id: str) -> int:
    sql = """SELECT count(*) FROM executions
             WHERE circuit_id = ? AND status IN ('running', 'waiting') AND parent_id IS NULL"""
    count: int = session.rows(sql, [circuit_id])[0][0]
    return count


def _first_queued(session: Session, circuit_id: str) -> tuple[str, int] | None:
    sql = """SELECT id, max_running FROM executions
             WHERE circuit_id = ? AND status = 'queued' ORDER BY number LIMIT 1"""
    found = session.rows(sql, [circuit_id])
    return (found[0][0], found[0][1]) if found else None


def _must_queue(session: Session, circuit_id: str, max_running: int) -> bool:
    session.lock(f"queue {circuit_id}")
    return bool(_first_queued(session, circuit_id)) or _active(session, circuit_id) >= max_running


def promote(session: Session, circuit_id: str, now: float, *, limited: bool = False) -> bool:
    """Makes queued executions due, oldest first, while there is room. True if any was.

    Unless the circuit is known to be `limited`, it takes no lock while nothing is queued.
    """
    if not limited and _first_queued(session, circuit_id) is None:
        return False
    session.lock(f"queue {circuit_id}")
    promoted = False
    while (first := _first_queued(session, circuit_id)) and _active(session, circuit_id) < first[1]:
        sql = "UPDATE executions SET status = 'running', wake_at = ? WHERE id = ?"
        session.execute(sql, [now, first[0]])
        promoted = True
    return promoted
