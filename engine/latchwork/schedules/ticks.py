"""The journal's record of each schedule: how far it has looked, and what every tick did.

A tick is first recorded, as `queued` if it is to run, and later started in one transaction with
its execution. Both steps hold the schedule's lock and look before they write, so any number of
servers may try them, and a kill between the two loses nothing.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

from latchwork.journal.database import Session
from latchwork.records import Record, moment
from latchwork.statuses import Status

Outcome: TypeAlias = Literal[
    "started", "joined", "queued", "skipped", "missed", "refused", "idle", "gave_up"
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Tick(Record):
    schedule: str
    number: int  # Counts a schedule's ticks in the order they were recorded.
    time: datetime
    outcome: Outcome
    reason: str | None = None
    execution_id: str | None = None
    status: Status | None = None  # Of that execution, now.
    subject: str | None = None  # A file, or the execution that a retry schedule took up.


def lock(session: Session, name: str) -> None:
    session.lock(f"schedule {name}")


def looked_until(session: Session, name: str) -> float | None:
    """Ticks up to this time are recorded. None if the schedule is not on."""
    rows = session.rows("SELECT looked_until FROM schedules WHERE name = ?", (name,))
    return float(rows[0][0]) if rows else None


def turn_on(session: Session, name: str, timing: str, now: float) -> bool:
    """Whether the schedule is new, or has new times. Then it has missed nothing before now."""
    return bool(
        session.execute(
            "INSERT INTO schedules (name, timing, looked_until) VALUES (?, ?, ?)"
            " ON CONFLICT (name) DO UPDATE"
            " SET timing = excluded.timing, looked_until = excluded.looked_until"
            " WHERE schedules.timing <> excluded.timing",
            (name, timing, max(now, looked_until(session, name) or now)),
        )
    )


def turned_on(session: Session) -> list[str]:
    return [name for (name,) in session.rows("SELECT name FROM schedules", ())]


def turn_off(session: Session, name: str) -> None:
    session.execute("DELETE FROM schedules WHERE name = ?", (name,))
    session.execute(
        "UPDATE ticks SET outcome = 'skipped', reason = ?"
        " WHERE schedule = ? AND outcome = 'queued'",
        ("The schedule was turned off before its turn came.", name),
    )


def look_until(session: Session, name: str, time: float) -> None:
    session.execute("UPDATE schedules SET looked_until = ? WHERE name = ?", (time, name))


def record(
    session: Session,
    name: str,
    time: float,
    outcome: Outcome,
    reason: str | None = None,
    *,
    subject: str | None = None,
    execution_id: str | None = None,
) -> Tick:
    [(last,)] = session.rows("SELECT max(number) FROM ticks WHERE schedule = ?", (name,))
    number = (last or 0) + 1
    session.execute(
        "INSERT INTO ticks (schedule, number, due_at, outcome, reason, subject, execution_id)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        (name, number, time, outcome, reason, subject, execution_id),
    )
    return Tick(
        schedule=name,
        number=number,
        time=moment(time),
        outcome=outcome,
        reason=reason,
        subject=subject,
        execution_id=execution_id,
    )


def settle(session: Session, tick: Tick) -> Tick:
    """Stores what became of a queued tick."""
    session.execute(
        "UPDATE ticks SET outcome = ?, reason = ?, execution_id = ?"
        " WHERE schedule = ? AND number = ?",
        (tick.outcome, tick.reason, tick.execution_id, tick.schedule, tick.number),
    )
    return tick


def remove(session: Session, tick: Tick) -> None:
    session.execute(
        "DELETE FROM ticks WHERE schedule = ? AND number = ?", (tick.schedule, tick.number)
    )


def first_queued(session: Session, name: str) -> Tick | None:
    found = _select(session, "t.outcome = 'queued' ORDER BY t.number LIMIT 1", name)
    return found[0] if found else None


def history(session: Session, name: str, *, before: int | None = None, limit: int) -> list[Tick]:
    """Newest first."""
    bound = 2**63 - 1 if before is None else before
    return _select(session, "t.number < ? ORDER BY t.number DESC LIMIT ?", name, bound, limit)


def _select(session: Session, condition: str, *values: str | int) -> list[Tick]:
    rows = session.rows(
        "SELECT t.schedule, t.number, t.due_at, t.outcome, t.reason, t.execution_id, e.status,"
        " t.subject FROM ticks t LEFT JOIN executions e ON e.id = t.execution_id"
        f" WHERE t.schedule = ? AND {condition}",
        values,
    )
    return [
        Tick(
            schedule=name,
            number=number,
            time=moment(due_at),
            outcome=outcome,
            reason=reason,
            execution_id=execution_id,
            status=status,
            subject=subject,
        )
        for name, number, due_at, outcome, reason, execution_id, status, subject in rows
    ]


def still_running(session: Session, name: str) -> str | None:
    """The schedule's latest execution, if it or a background batch of it has yet to end."""
    latest = session.rows(
        "SELECT execution_id FROM ticks WHERE schedule = ? AND execution_id IS NOT NULL"
        " ORDER BY number DESC LIMIT 1",
        (name,),
    )
    return str(latest[0][0]) if latest and is_under_way(session, latest[0][0]) else None


def is_under_way(session: Session, execution_id: str) -> bool:
    return bool(
        session.rows(
            "WITH RECURSIVE family (id, ended_at) AS ("
            " SELECT id, ended_at FROM executions WHERE id = ? UNION ALL"
            " SELECT e.id, e.ended_at FROM executions e JOIN family f ON e.parent_id = f.id"
            ") SELECT 1 FROM family WHERE ended_at IS NULL LIMIT 1",
            (execution_id,),
        )
    )


def tally(session: Session) -> list[tuple[str, str, int]]:
    rows = session.rows("SELECT schedule, outcome, count(*) FROM ticks GROUP BY 1, 2", ())
    return [(name, outcome, count) for name, outcome, count in rows]
