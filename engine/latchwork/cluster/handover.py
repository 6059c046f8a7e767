"""Executions as jobs. One that is due and has no owner gets a job, and whoever fetches it owns it.

Timers stay in the journal, since jobs that are not yet due would slow every fetch.
"""

from collections.abc import Sequence

from latchwork.cluster.jobs import EXECUTIONS, Jobs, new_job
from latchwork.journal.database import Session
from latchwork.journal.executions import ExecutionRow, Launch

QUEUE = "queue"  # The owner of an execution whose job waits.
_OFFERS_PER_COMMIT = 500


def admit(session: Session, launch: Launch) -> tuple[str, ExecutionRow | None]:
    execution_id, row = launch.enter(session, None)
    if row is not None and row.wake_at is not None:
        session.execute("UPDATE executions SET owner = ? WHERE id = ?", [QUEUE, row.id])
        _defer(session, [row.id])
    return execution_id, row


def _defer(session: Session, ids: Sequence[str]) -> None:
    Jobs(session).defer([new_job(EXECUTIONS, "drive", execution=it) for it in ids])


def offer_due(session: Session, now: float) -> None:
    offered = session.rows(
        f"""UPDATE executions SET owner = '{QUEUE}' WHERE id = ANY(ARRAY(
                SELECT id FROM executions WHERE owner IS NULL AND wake_at <= ?
                ORDER BY wake_at LIMIT {_OFFERS_PER_COMMIT} FOR UPDATE SKIP LOCKED))
            RETURNING number, id""",
        [now],
    )
    _defer(session, [execution_id for _, execution_id in sorted(offered)])


def take(session: Session, owner: str, worker_id: int, most: int) -> None:
    """A job whose execution has meanwhile gone to someone else is simply finished."""
    jobs = Jobs(session)
    if fetched := jobs.fetch([EXECUTIONS], worker_id, most):
        session.execute(
            "UPDATE executions SET owner = ? WHERE id = ANY(?::text[]) AND owner = ?",
            [owner, [job.task_kwargs["execution"] for job in fetched], QUEUE],
        )
        jobs.finish(job.id or 0 for job in fetched)


def driven_by_each(session: Session, owners: Sequence[str]) -> dict[str, int]:
    sql = """SELECT owner, count(*) FROM executions
             WHERE owner = ANY(?::text[]) AND token IS NOT NULL GROUP BY owner"""
    return {row[0]: row[1] for row in session.rows(sql, [list(owners)])}


def recover_unoffered(session: Session) -> None:
    """Someone may have deleted jobs by hand."""
    session.execute(
        """UPDATE executions SET owner = NULL WHERE owner = ? AND wake_at IS NOT NULL
           AND NOT EXISTS (SELECT FROM procrastinate_jobs WHERE queue_name = ?)""",
        [QUEUE, EXECUTIONS],
    )
