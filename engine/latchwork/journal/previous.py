"""`$$.previous`: the last real execution of a circuit that reached its end."""

from latchwork.journal import executions, frames
from latchwork.journal.database import Session
from latchwork.journal.executions import ExecutionRow
from latchwork.records import iso, moment
from latchwork_circuits.model import Json
from latchwork_circuits.values import decode, encode

_COUNTS = "reached_end = 1 AND is_test = 0 AND parent_id IS NULL"


def fix(session: Session, row: ExecutionRow) -> None:
    """It is done as the execution begins, so that one which was queued sees the one before it."""
    packer = frames.packer_for(session, row.chain)
    row.previous = packer.pack(_last_end(session, row.circuit_id)[1], limited=False)
    executions.save_values(session, row.chain, packer.take_unsaved())
    session.execute("UPDATE executions SET previous = ? WHERE id = ?", [row.previous, row.id])


def keep(session: Session, row: ExecutionRow) -> None:
    """Saves it from the pruning of this execution, if the circuit reads it."""
    if row.previous is None or not row.reached_end:
        return
    ended_at, told = _last_end(session, row.circuit_id)
    if told is not None and told["id"] == row.id:
        replace = """ON CONFLICT (circuit_id) DO UPDATE
                     SET ended_at = excluded.ended_at, body = excluded.body"""
        kept = (row.circuit_id, ended_at, encode(told))
        session.insert("pruned_ends (circuit_id, ended_at, body)", [kept], replace)


def _last_end(session: Session, circuit_id: str) -> tuple[float, Json]:
    where = f"circuit_id = ? AND status = ? AND {_COUNTS} ORDER BY number DESC LIMIT 1"
    found = [
        row
        for status in ("success", "partial")
        for row in executions.select(session, where, [circuit_id, status])
    ]
    last = max(found, key=lambda row: row.ended_at or 0, default=None)
    sql = "SELECT ended_at, body FROM pruned_ends WHERE circuit_id = ? AND ended_at >= ?"
    for ended_at, body in session.rows(sql, [circuit_id, (last and last.ended_at) or 0]):
        return ended_at, decode(body)
    if last is None:
        return 0, None
    output = frames.packer_for(session, last.chain).unpack(last.output or b"null")
    told = {"id": last.id, "started_at": iso(moment(last.started_at)), "output": output}
    return last.ended_at or 0, told
