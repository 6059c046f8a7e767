"""Open waits, and the events and decisions that end them.

Whoever deletes a wait's row has ended it: an event, a decision, or its own timeout.
"""

from collections.abc import Mapping
from typing import Any

from msgspec import msgpack

from latchwork.journal import inbox
from latchwork.journal.database import Session
from latchwork.journal.executions import ExecutionRow
from latchwork.machine.effects import OpenedWait
from latchwork.machine.messages import Answer

KEPT_SECONDS = 30 * 86400
_decode = msgpack.Decoder(OpenedWait).decode


def save(
    session: Session, row: ExecutionRow, changes: Mapping[str, OpenedWait | None], now: float
) -> None:
    for wait_id, wait in changes.items():
        if wait is None:
            close(session, wait_id)
        elif wait.kind != "event" or not _take_kept_event(session, row, wait, now):
            event = wait.name if wait.kind == "event" else None
            place = (wait_id, row.id, row.family, row.is_test, wait.kind, event)
            session.insert(
                "waits (id, execution_id, family, is_test, kind, event, since, expires_at, body)",
                [(*place, now, wait.expires_at, msgpack.encode(wait))],
            )


def close(session: Session, wait_id: str) -> bool:
    """Ends the wait. Gives False if something else has ended it first."""
    return session.execute("DELETE FROM waits WHERE id = ?", [wait_id]) == 1


def select(
    session: Session, where: str, parameters: list[Any], most: int | None
) -> list[tuple[OpenedWait, str, float]]:
    """Each wait with its execution's id and the time that it began, oldest first."""
    sql = f"SELECT body, execution_id, since FROM waits WHERE {where} ORDER BY number"
    sql += "" if most is None else f" LIMIT {most:d}"
    return [(_decode(it[0]), it[1], it[2]) for it in session.rows(sql, parameters)]


def send(
    session: Session, name: str, data: bytes, event_id: str | None, family: str | None, now: float
) -> tuple[bool, str | None]:
    """Whether the event is new, and the execution that it reached if it was not kept.

    With `family`, only a wait of that execution, its retries or its background batches takes it.
    """
    _lock(session, name)
    forget_old_events(session, now)
    found = session.rows(
        """INSERT INTO events (name, id, family, sent_at, data) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT DO NOTHING RETURNING number""",
        [name, event_id, family, now, data],
    )
    if not found:
        return False, None
    return True, _deliver(session, found[0][0], name, family, data, now)


def put_back(session: Session, answer: Answer, now: float) -> None:
    """Passes on an event whose wait was stopped before it heard."""
    sql = "SELECT name, family FROM events WHERE number = ?"
    for name, family in session.rows(sql, [answer.event]) if answer.event is not None else ():
        _lock(session, name)
        keep = "UPDATE events SET data = ?, taken_by = NULL WHERE number = ?"
        session.execute(keep, [answer.data, answer.event])
        _deliver(session, answer.event or 0, name, family, answer.data, now)


def forget_old_events(session: Session, now: float) -> None:
    session.execute("DELETE FROM events WHERE sent_at < ?", [now - KEPT_SECONDS])


def forget_events_of(session: Session, execution_id: str) -> None:
    """Drops its events. One that anyone could have taken keeps its id, to tell a repeat."""
    session.execute("DELETE FROM events WHERE family = ?", [execution_id])
    sql = "UPDATE events SET name = '', taken_by = NULL WHERE taken_by = ?"
    session.execute(sql, [execution_id])


def _lock(session: Session, name: str) -> None:
    # One commit may open thousands of waits, and PostgreSQL has room for only so many locks.
    session.lock(f"events {sum(name.encode()) % 16}")


def _deliver(
    session: Session, number: int, name: str, family: str | None, data: bytes, now: float
) -> str | None:
    """A real execution comes before a test run, and an older wait before a newer."""
    sql = f"""SELECT body, execution_id FROM waits WHERE event = ? AND expires_at > ?
              {"" if family is None else "AND family = ?"} ORDER BY is_test, number LIMIT 1"""
    while found := session.rows(sql, [name, now] if family is None else [name, now, family]):
        wait, execution_id = _decode(found[0][0]), str(found[0][1])
        if close(session, wait.id) and _hand_over(session, execution_id, wait, number, data, now):
            return execution_id
    return None


def _take_kept_event(session: Session, row: ExecutionRow, wait: OpenedWait, now: float) -> bool:
    _lock(session, wait.name)
    found = session.rows(
        """SELECT number, data FROM events WHERE name = ? AND data IS NOT NULL AND sent_at >= ?
           AND (family IS NULL OR family = ?) ORDER BY number LIMIT 1""",
        [wait.name, now - KEPT_SECONDS, row.family],
    )
    return bool(found) and _hand_over(session, row.id, wait, found[0][0], found[0][1], now)


def _hand_over(
    session: Session, execution_id: str, wait: OpenedWait, number: int, data: bytes, now: float
) -> bool:
    if not inbox.post(session, execution_id, Answer(wait.id, wait.address, data, number), now):
        return False
    sql = "UPDATE events SET data = NULL, taken_by = ? WHERE number = ?"
    session.execute(sql, [execution_id, number])
    return True
