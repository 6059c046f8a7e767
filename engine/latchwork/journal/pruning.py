"""Deletes old executions: a whole chain with its background batches, or none of it."""

from msgspec import msgpack
from msgspec.structs import replace

from latchwork.journal import executions
from latchwork.journal.database import Session
from latchwork.journal.executions import ExecutionRow
from latchwork.journal.schedule_tables import prune_ticks

_BY_CHAIN = ("frames", "old_frames", "entries", "large_values", "sent_marks", "executions")
_CHAINS_PER_COMMIT = 100


def prune_some(session: Session, ended_before: float, after: int) -> tuple[int, int | None]:
    """How many executions it deleted, and the number to go on after, which is None at the end."""
    firsts = session.rows(
        f"""SELECT number, id FROM executions
            WHERE number > ? AND ended_at < ? AND generation = 0 AND parent_id IS NULL
            ORDER BY number LIMIT {_CHAINS_PER_COMMIT}""",
        [after, ended_before],
    )
    deleted = 0
    for _, chain in firsts:
        family = _family(session, chain)
        if all(row.ended_at is not None and row.ended_at < ended_before for row in family):
            _delete(session, family)
            deleted += len(family)
    if not firsts:
        prune_ticks(session, ended_before)
    return deleted, firsts[-1][0] if firsts else None


def _family(session: Session, first_chain: str) -> list[ExecutionRow]:
    """Nothing, if one of its chains has yet to end for the first time."""
    family: list[ExecutionRow] = []
    chains = [first_chain]
    for chain in chains:
        if not executions.lock_chain(session, chain):
            return []
        for row in executions.select(session, "chain = ? ORDER BY generation", [chain]):
            family.append(row)
            if row.backgrounds:
                sql = "SELECT id FROM executions WHERE parent_id = ? AND generation = 0"
                chains += [child for (child,) in session.rows(sql, [row.id])]
    return family


def _delete(session: Session, family: list[ExecutionRow]) -> None:
    for row in family:
        session.execute("DELETE FROM history WHERE execution_id = ?", [row.id])
        if row.generation > 0:
            continue
        if row.key is not None:
            remains = msgpack.encode(replace(row, input=b"null", output=None, error=None))
            sql = "UPDATE execution_keys SET remains = ? WHERE execution_id = ?"
            session.execute(sql, [remains, row.id])
        for table in _BY_CHAIN:
            session.execute(f"DELETE FROM {table} WHERE chain = ?", [row.chain])
