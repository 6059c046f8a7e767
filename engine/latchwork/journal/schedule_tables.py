"""Prunes the tables in which `latchwork.schedules` keeps its record."""

from latchwork.journal.database import Session


def prune_ticks(session: Session, due_before: float) -> None:
    """A tick stays while its execution does, and a schedule's last stays to carry its number."""
    session.execute(
        """DELETE FROM ticks WHERE due_at < ? AND outcome <> 'queued'
           AND number < (SELECT max(number) FROM ticks t WHERE t.schedule = ticks.schedule)
           AND NOT EXISTS (SELECT 1 FROM executions e WHERE e.id = ticks.execution_id)""",
        [due_before],
    )
    session.execute(
        """DELETE FROM schedule_retries
           WHERE NOT EXISTS (SELECT 1 FROM executions e WHERE e.id = schedule_retries.first_id)"""
    )
