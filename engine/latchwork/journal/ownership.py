"""Who drives an execution: claims, releases, and requests to abort."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from latchwork.errors import JournalError
from latchwork.journal import executions, frames
from latchwork.journal.database import Session, marks, pages
from latchwork.journal.executions import ExecutionRow
from latchwork.machine import addresses
from latchwork.machine.frames import AnyFrame

# Said plainly, these would let PostgreSQL look for one id by reading all of a partial index.
HAS_TOKEN, _IS_DUE = "coalesce(token, '') = ?", "coalesce(wake_at, -1) <> -1"
# The status keeps a queued execution queued, and the token tells one that was being driven.
_RELEASE = """UPDATE executions SET owner = NULL, token = NULL,
              wake_at = CASE WHEN token IS NULL THEN wake_at ELSE ? END"""


@dataclass(frozen=True, slots=True)
class Claim:
    """An execution that this process now drives, and what it needs to go on."""

    row: ExecutionRow
    live: Sequence[AnyFrame] = ()
    root: AnyFrame | None = None
    damage: JournalError | None = None  # Why its frames cannot be read.


def new_token() -> str:
    return os.urandom(8).hex()


def register(session: Session, owner: str) -> None:
    session.insert("owners (id)", [(owner,)], "ON CONFLICT DO NOTHING")


def owners(session: Session) -> list[str]:
    return [owner for (owner,) in session.rows("SELECT id FROM owners")]


def release_all(session: Session, owner: str, now: float) -> None:
    """Leaves all that a process had for any other to take."""
    for held in ("token IS NOT NULL", "wake_at IS NOT NULL"):
        session.execute(f"{_RELEASE} WHERE owner = ? AND {held}", [now, owner])
    for (circuit_id,) in queued_circuits(session):
        queued = "circuit_id = ? AND status = 'queued'"
        session.execute(f"{_RELEASE} WHERE {queued} AND owner = ?", [now, circuit_id, owner])
    session.execute("DELETE FROM owners WHERE id = ?", [owner])


def queued_circuits(session: Session) -> list[tuple[str]]:
    # Steps from each circuit to the next in the index, instead of reading every execution.
    found: list[tuple[str]] = []
    sql = "SELECT min(circuit_id) FROM executions WHERE circuit_id > ?"
    while (circuit_id := session.rows(sql, [found[-1][0] if found else ""])[0][0]) is not None:
        found.append((circuit_id,))
    return found


def release(session: Session, execution_id: str, token: str, wake_at: float) -> None:
    session.execute(f"{_RELEASE} WHERE id = ? AND {HAS_TOKEN}", [wake_at, execution_id, token])


def adopt(session: Session, execution_id: str, owner: str, now: float) -> None:
    """Takes on an execution that has no owner. It is due at once, unless it is queued."""
    session.execute(
        """UPDATE executions SET owner = ?, wake_at = CASE WHEN wake_at > ? THEN ? ELSE wake_at END
           WHERE id = ? AND owner IS NULL AND ended_at IS NULL""",
        [owner, now, now, execution_id],
    )


def soonest(session: Session, owner: str | None, most: int) -> list[tuple[str, float]]:
    """The executions of this owner, or of none, that are next due, and when."""
    whose, parameters = ("owner IS NULL", []) if owner is None else ("owner = ?", [owner])
    sql = f"""SELECT id, wake_at FROM executions WHERE {whose} AND wake_at IS NOT NULL
              ORDER BY wake_at LIMIT {most}"""
    return [(row[0], row[1]) for row in session.rows(sql, parameters)]


def claim(
    session: Session, execution_id: str, owner: str, *, token: str = "", force: bool = False
) -> Claim | None:
    """With `force`, it takes the execution from whoever drives it, whose commits then fail."""
    sql = """UPDATE executions SET owner = ?, token = ?, wake_at = NULL
             WHERE id = ? AND ended_at IS NULL"""
    parameters = [owner, token or new_token(), execution_id]
    if not force:
        sql += f" AND {_IS_DUE} AND (owner IS NULL OR owner = ?)"
        parameters.append(owner)
    if not session.execute(sql, parameters):
        return None
    return load(session, executions.get(session, execution_id))


def load(session: Session, row: ExecutionRow) -> Claim:
    if row.generation == row.history_length == 0:
        return Claim(row)  # Its first commit would have left a line of history.
    try:
        live = frames.live(session, row.chain)
        return Claim(row, live, None if live else frames.find(session, row.chain, addresses.ROOT))
    except JournalError as damage:
        # Raised here, it would undo the claims of all that are due with this one.
        return Claim(row, damage=damage)


def driven_by(session: Session, owner: str) -> dict[str, tuple[str, int]]:
    """The token of each, and whether it is to be aborted."""
    sql = "SELECT id, token, aborting FROM executions WHERE owner = ? AND token IS NOT NULL"
    return {row[0]: (row[1], row[2]) for row in session.rows(sql, [owner])}


def owners_of(session: Session, ids: Sequence[str]) -> dict[str, str | None]:
    """The owner of each of these that has not ended."""
    found: dict[str, str | None] = {}
    for page in pages(ids):
        sql = f"""SELECT id, owner FROM executions
                  WHERE id IN ({marks(len(page))}) AND ended_at IS NULL"""
        found.update((row[0], row[1]) for row in session.rows(sql, page))
    return found


def unfinished(session: Session) -> list[tuple[str, str | None]]:
    """The id and owner of each, oldest first."""
    sql = "SELECT id, owner FROM executions WHERE ended_at IS NULL ORDER BY number"
    return [(row[0], row[1]) for row in session.rows(sql)]


def unfinished_family(session: Session, execution_id: str) -> list[ExecutionRow]:
    """Of the execution and its background batches, at any depth, those that have not ended."""
    return executions.select(
        session,
        """id IN (WITH RECURSIVE family (id, ended_at) AS (
                      SELECT id, ended_at FROM executions WHERE id = ?
                      UNION ALL
                      SELECT e.id, e.ended_at FROM executions e
                      JOIN family ON e.parent_id = family.id
                  ) SELECT id FROM family WHERE ended_at IS NULL)
           ORDER BY number""",
        [execution_id],
    )


def request_abort(session: Session, execution_id: str, now: float) -> list[ExecutionRow]:
    """Marks the family. Gives its unfinished members as they were before."""
    family = unfinished_family(session, execution_id)
    for ids in pages([row.id for row in family]):
        session.execute(
            f"""UPDATE executions
                SET aborting = 1, wake_at = CASE WHEN wake_at > ? THEN ? ELSE wake_at END
                WHERE id IN ({marks(len(ids))}) AND ended_at IS NULL""",
            [now, now, *ids],
        )
    return family
