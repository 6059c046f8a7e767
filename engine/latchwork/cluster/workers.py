"""Rows of the processes that share a journal: who is there, what each takes, and who has died."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from latchwork.cluster.jobs import Jobs
from latchwork.cluster.postgres.session import application_name
from latchwork.journal.database import Session

# A process with no connection left is taken for dead after this long. One that only lost them is
# back sooner, or else is cut off from the journal and can record nothing.
GONE_SECONDS = 2.0
EVERYONE = "latchwork"
CALLS = "calls"
_SILENCE = "date_part('epoch', clock_timestamp() - p.last_heartbeat)"
_WITH_HEARTBEATS = "workers w JOIN procrastinate_workers p ON p.id = w.worker_id"
_ITS_CONNECTION = f"a.application_name = '{application_name('')}' || w.owner"


@dataclass(frozen=True, slots=True)
class Worker:
    owner: str
    worker_id: int
    queues: list[str]
    is_connected: bool
    is_dead: bool


def everyone(session: Session) -> list[Worker]:
    rows = session.rows(
        f"""SELECT w.owner, w.worker_id, w.queues, w.takeover_seconds, {_SILENCE},
                   EXISTS (SELECT FROM pg_stat_get_activity(NULL) a WHERE {_ITS_CONNECTION})
            FROM {_WITH_HEARTBEATS}"""
    )
    return [
        Worker(owner, number, queues, linked, silence > (takeover if linked else GONE_SECONDS))
        for owner, number, queues, takeover, silence, linked in rows
    ]


def enrol(session: Session, owner: str, queues: Sequence[str], takeover_seconds: float) -> int:
    """Gives its number with Procrastinate. Nobody can remove it until the transaction ends.

    A process that was taken for dead gets a new number, so the jobs that it had stay lost to it.
    """
    found = session.rows("SELECT worker_id FROM workers WHERE owner = ? FOR KEY SHARE", [owner])
    if found:
        return int(found[0][0])
    worker_id = Jobs(session).register_worker()
    into = "workers (owner, worker_id, queues, takeover_seconds)"
    session.insert(into, [(owner, worker_id, list(queues), takeover_seconds)])
    return worker_id


def set_queues(session: Session, owner: str, queues: Sequence[str]) -> None:
    session.execute("UPDATE workers SET queues = ? WHERE owner = ?", [list(queues), owner])
    wake(session, [None])


def number_of(session: Session, owner: str) -> int | None:
    found = session.rows("SELECT worker_id FROM workers WHERE owner = ?", [owner])
    return found[0][0] if found else None


def cut_off_the_silent(session: Session) -> None:
    """Ends the open transactions of frozen workers, whose locks would hold up the takeover."""
    session.execute(
        f"""SELECT pg_terminate_backend(a.pid)
            FROM {_WITH_HEARTBEATS} JOIN pg_stat_activity a ON {_ITS_CONNECTION}
            WHERE {_SILENCE} > w.takeover_seconds AND a.xact_start IS NOT NULL
            AND a.usename = current_user AND a.datname = current_database()"""
    )


def channel_of(owner: str) -> str:
    return f"{EVERYONE}_{owner}"


def wake(session: Session, owners: Iterable[str | None], about: str = "") -> None:
    """Tells these processes, or with None all, to look. Each also looks unasked, but later."""
    if channels := [EVERYONE if it is None else channel_of(it) for it in set(owners)]:
        session.execute("SELECT pg_notify(it, ?) FROM unnest(?::text[]) it", [about, channels])
