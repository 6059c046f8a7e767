"""Leaves to the others all that a process had, when it stops or is found dead."""

from latchwork.cluster import allowances, calls, handover, workers
from latchwork.cluster.jobs import Jobs
from latchwork.cluster.membership import Membership
from latchwork.journal import executions, ownership
from latchwork.journal.database import Session


def leave(session: Session, member: Membership) -> None:
    if (worker_id := workers.number_of(session, member.owner)) is not None:
        session.lock("takeover")
        _remove(session, member.owner, worker_id, member.clock.now())
        calls.clear_up_after_the_dead(session)


def sweep(session: Session, member: Membership) -> list[str]:
    """Removes the dead, and mends what a race can leave behind. Gives those that it removed."""
    session.lock("takeover")
    now = member.clock.now()
    suspects = workers.everyone(session) if member.may_judge else []
    dead = [it for it in suspects if it.is_dead and it.owner != member.owner]
    for worker in dead:
        _remove(session, worker.owner, worker.worker_id, now)
    for owner in _owners_of_executions(session):
        if owner != handover.QUEUE and workers.number_of(session, owner) is None:
            ownership.release_all(session, owner, now)
    calls.clear_up_after_the_dead(session)
    handover.recover_unoffered(session)
    for (circuit_id,) in ownership.queued_circuits(session):
        executions.promote(session, circuit_id, now)
    allowances.forget_past_pauses(session, member)
    session.execute(
        """DELETE FROM writers WHERE written_at < now() - interval '30 days'
           AND owner NOT IN (SELECT owner FROM workers)"""
    )
    return [worker.owner for worker in dead]


def _remove(session: Session, owner: str, worker_id: int, now: float) -> None:
    Jobs(session).unregister_worker(worker_id)  # Its places go with it.
    ownership.release_all(session, owner, now)
    workers.wake(session, [None])
    workers.wake(session, [None], allowances.PLACES)


def _owners_of_executions(session: Session) -> set[str]:
    found = set()
    for held in ("token IS NOT NULL", "wake_at IS NOT NULL"):
        sql, owner = f"SELECT min(owner) FROM executions WHERE owner > ? AND {held}", ""
        while (owner := session.rows(sql, [owner])[0][0]) is not None:
            found.add(owner)
    return found
