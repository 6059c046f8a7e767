"""One commit of one execution: all that its machine changed, if its token still holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from latchwork.journal import executions, frames, history, ownership
from latchwork.journal.database import Row, Session
from latchwork.journal.executions import ExecutionRow, Launch
from latchwork.machine.requests import Read, Settle


@dataclass(slots=True)
class Receipt:
    aborting: bool = False
    answers: list[Any] = field(default_factory=list)
    # By key: None for a call that now has its mark, else the one that it had: (result or None,).
    marks: dict[str, Row | None] = field(default_factory=dict)
    others_due: bool = False


@dataclass(slots=True)
class Commit:
    row: ExecutionRow  # As it is to be. The run leaves it alone until the commit has ended.
    token: str
    status_changed: bool
    frames: Sequence[Row]
    large_values: Mapping[str, bytes]
    history: Sequence[Any]
    dropped_entries: Sequence[str]
    entries: Sequence[Row]
    settled: Sequence[Settle]
    to_mark: Sequence[str]
    backgrounds: Sequence[Launch]
    reads: Sequence[Read]
    now: float

    def __call__(self, session: Session) -> Receipt | None:
        """None if another process has taken the execution, and nothing was written."""
        row, receipt = self.row, Receipt()
        if not self._update(session, row.aborting):
            if row.aborting or not self._update(session, 1):
                return None
            receipt.aborting = True
        if self.large_values:
            executions.save_values(session, row.chain, self.large_values)
        for batch in self.dropped_entries:
            frames.drop_entries(session, row.chain, batch)
        if self.entries:
            frames.save_entries(session, self.entries)
        frames.save(session, row.chain, row.generation, self.frames)
        if self.history:
            history.save(session, row.id, row.history_length, self.history)
        for settle in self.settled:
            _settle(session, row.chain, settle)
        if not receipt.aborting:
            receipt.marks = {key: _mark(session, row.chain, key) for key in self.to_mark}
        for launch in self.backgrounds:
            launch.admit(session)
            receipt.others_due = True
        if row.backgrounds and (row.aborting or receipt.aborting):
            ownership.request_abort(session, row.id, self.now)
            receipt.others_due = True
        if row.ended_at is not None and row.parent_id is None:
            limited = row.max_running is not None
            receipt.others_due |= executions.promote(
                session, row.circuit_id, self.now, limited=limited
            )
        receipt.answers = [frames.answer(session, row.chain, row.generation, r) for r in self.reads]
        return receipt

    def _update(self, session: Session, aborting: int) -> bool:
        row = self.row
        columns = "total = ?, succeeded = ?, failed = ?, reverted = ?, history_length = ?"
        values: list[Any] = [row.total, row.succeeded, row.failed, row.reverted, row.history_length]
        # Indexed columns are named only when they change, since naming one rewrites its index.
        if self.status_changed or self.backgrounds or row.token is None:
            columns += """, backgrounds = ?, status = ?, ended_at = ?, output = ?, error = ?,
                          token = ?, wake_at = ?"""
            wake_at = self.now if aborting and row.wake_at is not None else row.wake_at
            values += [row.backgrounds, row.status, row.ended_at, row.output, row.error]
            values += [row.token, wake_at]
        where = f"id = ? AND {ownership.HAS_TOKEN} AND aborting = ?"
        sql = f"UPDATE executions SET {columns} WHERE {where}"
        return session.execute(sql, [*values, row.id, self.token, aborting]) == 1


def _mark(session: Session, chain: str, key: str) -> Row | None:
    sql = "INSERT INTO sent_marks (chain, key) VALUES (?, ?) ON CONFLICT DO NOTHING"
    if session.execute(sql, [chain, key]):
        return None
    sql = "SELECT result FROM sent_marks WHERE chain = ? AND key = ?"
    return session.rows(sql, [chain, key])[0]


def _settle(session: Session, chain: str, settle: Settle) -> None:
    if settle.result is None:
        sql = "DELETE FROM sent_marks WHERE chain = ? AND key = ? AND result IS NULL"
        session.execute(sql, [chain, settle.key])
    else:
        replace = "ON CONFLICT (chain, key) DO UPDATE SET result = excluded.result"
        row = (chain, settle.key, settle.result)
        session.insert("sent_marks (chain, key, result)", [row], replace)
