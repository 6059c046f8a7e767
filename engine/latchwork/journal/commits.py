"""One commit of one execution: all that its machine changed, if its token still holds."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from msgspec import Struct

from latchwork.journal import (
    doubts,
    executions,
    frames,
    history,
    inbox,
    item_pages,
    large_values,
    open_work,
    ownership,
    waits,
)
from latchwork.journal.admission import Launch
from latchwork.journal.database import Row, Session
from latchwork.journal.executions import ExecutionRow
from latchwork.machine.effects import Effects
from latchwork.machine.messages import Answer, Message


class Receipt(Struct):
    messages: Sequence[tuple[int, Message]] = ()  # What the inbox holds now.
    answers: Sequence[Any] = ()  # One for each of the commit's `errands`.
    others_due: bool = False
    is_open: int | None = None  # None if it is unchanged.


class Commit(Struct, kw_only=True, eq=False):
    row: ExecutionRow  # As it is to be. The run leaves it alone until the commit has ended.
    token: str
    row_changed: bool  # Something other than its counts has changed.
    effects: Effects
    frames: Sequence[Row]
    large_values: dict[str, bytes]
    heard: Sequence[int]  # The messages whose effect this commit holds.
    unclaimed: Sequence[Answer]  # The heard answers that no wait took.
    passed_on: Sequence[Message]  # The heard messages that its background batches must get too.
    backgrounds: Sequence[Launch]
    errands: list[Callable[[Session], Any]]  # They run after all else is written.
    now: float

    def __call__(self, session: Session) -> Receipt | None:
        """Writes the commit. Gives None, and writes nothing, if another process has taken over."""
        row, effects, receipt = self.row, self.effects, Receipt()
        has_mail = bool(self.heard) or not self._update(session, "AND unread = 0")
        if has_mail and not self._update(session, ""):
            return None
        self._save_work(session)
        if effects.waits:
            waits.save(session, row, effects.waits, self.now)
        for launch in self.backgrounds:
            launch.admit(session)
        if has_mail or effects.waits:
            self._tend_inbox(session, receipt)
        has_ended = row.ended_at is not None
        if effects.doubts or (has_ended and (row.is_open or row.status != "success")):
            receipt.is_open = open_work.refresh(session, row)
        if has_ended and row.parent_id is None:
            limited = row.max_running is not None
            receipt.others_due |= executions.promote(
                session, row.circuit_id, self.now, limited=limited
            )
        receipt.others_due |= bool(self.backgrounds)
        if self.errands:
            receipt.answers = [errand(session) for errand in self.errands]
        return receipt

    def _update(self, session: Session, condition: str) -> bool:
        row = self.row
        values: list[Any] = [row.total, row.succeeded, row.failed, row.reverted]
        values += row.history_length, row.made_calls
        if self.row_changed:
            values += row.backgrounds, row.status, row.ended_at, row.output, row.error, row.token
            values += row.wake_at, row.halt, row.pause_after, row.reached_end
        values += row.id, self.token
        return session.execute(_update_sql(self.row_changed, condition), values) == 1

    def _save_work(self, session: Session) -> None:
        row, effects = self.row, self.effects
        chain, generation = row.chain, row.generation
        if self.large_values:
            large_values.save(session, chain, self.large_values)
        if effects.progress:
            position = row.history_length
            item_pages.save_progress(session, chain, generation, position, effects.progress)
        for span in effects.obsolete:
            frames.discard(session, chain, generation, span)
        frames.save(session, chain, generation, self.frames)
        if effects.history:
            history.save(session, row.id, row.history_length, effects.history)
        if effects.doubts:
            doubts.save(session, chain, generation, effects.doubts)

    def _tend_inbox(self, session: Session, receipt: Receipt) -> None:
        row, unclaimed = self.row, [*self.unclaimed]
        if self.heard:
            inbox.remove(session, row.id, self.heard)
        left = inbox.read(session, row.id)
        if left and row.ended_at is not None:
            inbox.remove(session, row.id, [number for number, _ in left])
            unclaimed += [message for _, message in left if isinstance(message, Answer)]
            left = []
        for answer in unclaimed:
            waits.put_back(session, answer, self.now)
        for message in self.passed_on if row.backgrounds else ():
            for member in ownership.unfinished_family(session, row.id):
                if member.id != row.id:
                    inbox.post(session, member.id, message, self.now)
        # An event that was put back may have reached another wait of this same execution.
        receipt.messages = left = inbox.read(session, row.id) if unclaimed else left
        session.execute("UPDATE executions SET unread = ? WHERE id = ?", [int(bool(left)), row.id])
        if left and row.token is None:
            sql = "UPDATE executions SET wake_at = ?, status = 'running' WHERE id = ?"
            session.execute(sql, [self.now, row.id])
        receipt.others_due = bool(unclaimed or self.passed_on or (left and row.token is None))


@cache
def _update_sql(row_changed: bool, condition: str) -> str:
    columns = """total = ?, succeeded = ?, failed = ?, reverted = ?, history_length = ?,
        made_calls = ?"""
    # Indexed columns are named only when they change, since naming one rewrites its index.
    if row_changed:
        columns += """, backgrounds = ?, status = ?, ended_at = ?, output = ?, error = ?, token = ?,
            wake_at = ?, halt = ?, pause_after = ?, reached_end = ?"""
    return f"UPDATE executions SET {columns} WHERE id = ? AND {ownership.HAS_TOKEN} {condition}"
