"""Mends what a lost job or a race leaves behind, and forgets what is no longer needed."""

from latchwork.cluster import offers
from latchwork.cluster.membership import Membership
from latchwork.cluster.queued_calls import table
from latchwork.journal import executions, ownership
from latchwork.journal.database import Session


def tidy(session: Session, member: Membership, ids_with_jobs: set[str]) -> None:
    session.lock("takeover")
    now = member.clock.now()
    owners = _owners_of_executions(session) - {offers.OFFERED}
    for owner in owners - {owner for (owner,) in session.rows("SELECT owner FROM members")}:
        ownership.release_all(session, owner, now)
    for (circuit_id,) in ownership.queued_circuits(session):
        executions.promote(session, circuit_id, now)
    offers.replace_lost_jobs(session, ids_with_jobs)
    table.replace_lost_jobs(session, ids_with_jobs)
    session.execute("DELETE FROM mail WHERE recipient NOT IN (SELECT owner FROM members)")
    session.execute("DELETE FROM pauses WHERE until < ?", [member.shared_time(session)])
    session.execute(
        """DELETE FROM writers WHERE written_at < now() - interval '30 days'
           AND owner NOT IN (SELECT owner FROM members)"""
    )


def _owners_of_executions(session: Session) -> set[str]:
    """Steps from each owner to the next in the indexes, instead of reading every execution."""
    found = set()
    for held in ("token IS NOT NULL", "wake_at IS NOT NULL"):
        sql, owner = f"SELECT min(owner) FROM executions WHERE owner > ? AND {held}", ""
        while (owner := session.rows(sql, [owner])[0][0]) is not None:
            found.add(owner)
    return found
