"""Calls of queued functions as jobs. The job says who has a call, and a row beside it what it is.

Whoever changes either locks the job first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct, msgpack

from latchwork.cluster import inbox, workers
from latchwork.cluster.inbox import Letter, Marked, Raised, Returned, ToCaller, Withdrawn
from latchwork.cluster.jobs import Jobs, new_job, private_queue
from latchwork.journal.database import Session
from latchwork_bindings.calls import OutcomeLost


class Order(Struct, array_like=True):
    function_id: str
    payload: bytes
    idempotency_key: str
    attempt: int
    execution_id: str
    item_index: int | None
    timeout: float | None
    at_most_once: bool
    queue: str
    only_for: str | None  # The worker on which an earlier attempt may still be running.


@dataclass(frozen=True, slots=True)
class _Held:
    job_id: int
    caller: str
    queue: str
    may_be_sent: bool
    is_begun: bool
    worker_id: int | None
    worker: str | None  # None while the job waits.


_decode_order = msgpack.Decoder(Order).decode


def post(session: Session, caller: str, orders: Sequence[Order]) -> list[int]:
    jobs = [
        new_job(
            order.queue if order.only_for is None else private_queue(order.only_for),
            "call",
            execution=order.execution_id,
        )
        for order in orders
    ]
    job_ids = Jobs(session).defer(jobs)
    rows = [
        (job_id, caller, order.execution_id, order.queue, msgpack.encode(order))
        for job_id, order in zip(job_ids, orders, strict=True)
    ]
    session.insert("calls (job_id, caller, execution_id, queue, body)", rows)
    return job_ids


def take(session: Session, queue: str, worker_id: int, most: int) -> list[tuple[int, Order]]:
    """Drops those whose execution is being aborted, or is no longer its caller's."""
    jobs = Jobs(session)
    fetched = [job.id or 0 for job in jobs.fetch([queue], worker_id, most)]
    if not fetched:
        return []
    rows = session.rows(
        """SELECT job_id, body FROM calls c WHERE job_id = ANY(?::bigint[]) AND (
               SELECT owner = c.caller AND aborting = 0 FROM executions WHERE id = c.execution_id)
           ORDER BY job_id""",
        [fetched],
    )
    jobs.finish({*fetched} - {job_id for job_id, _ in rows})
    return [(job_id, _decode_order(body)) for job_id, body in rows]


def report(session: Session, reports: Sequence[tuple[int, ToCaller]]) -> None:
    """Each comes with the number under which its worker took the job, and needs it to be so yet."""
    held = {it.job_id: it for it in _by_id(session, [letter.job_id for _, letter in reports])}
    letters: list[tuple[str, Letter]] = [
        (call.caller, letter)
        for worker_id, letter in reports
        if (call := held.get(letter.job_id)) and call.worker and call.worker_id == worker_id
    ]
    Jobs(session).finish(it.job_id for _, it in letters if isinstance(it, Returned | Raised))
    inbox.send(session, letters)


def give_back(session: Session, jobs: Sequence[tuple[int, int]]) -> None:
    """By worker's number and job. None is an at_most_once call that has left."""
    held = _by_id(session, [job_id for _, job_id in jobs])
    _line_up_again(session, [it for it in held if (it.worker_id, it.job_id) in jobs])


def pass_marks(session: Session, job_ids: Sequence[int]) -> None:
    taken = [(it.worker, Marked(it.job_id)) for it in _by_id(session, job_ids) if it.worker]
    if taken:
        sql = "UPDATE calls SET may_be_sent = true WHERE job_id = ANY(?::bigint[])"
        session.execute(sql, [[letter.job_id for _, letter in taken]])
        inbox.send(session, taken)


def recall(session: Session, job_ids: Sequence[int]) -> list[int]:
    """Takes back those that no worker has begun, and gives their ids."""
    waiting = [it.job_id for it in _by_id(session, job_ids) if not it.is_begun]
    Jobs(session).finish(waiting)
    return waiting


def withdraw(session: Session, job_ids: Sequence[int]) -> None:
    _withdraw(session, _by_id(session, job_ids))


def withdraw_all_of(session: Session, execution_id: str) -> None:
    _withdraw(session, _held(session, "execution_id = ?", [execution_id]))


def clear_up_after_the_dead(session: Session) -> None:
    _withdraw(session, _held(session, "caller NOT IN (SELECT owner FROM workers)", []))
    jobs = Jobs(session)
    abandoned = _by_id(session, jobs.abandoned())
    _line_up_again(session, [it for it in abandoned if not it.may_be_sent])
    lost = [it for it in abandoned if it.may_be_sent]
    jobs.finish(it.job_id for it in lost)
    death = OutcomeLost("execution_failure", "WORKER_DIED", "its worker was lost during the call")
    inbox.send(session, [(it.caller, Raised.of(it.job_id, death)) for it in lost])
    own_queue = "(SELECT queue FROM calls WHERE job_id = j.id)"
    if session.execute(
        f"""UPDATE procrastinate_jobs j SET queue_name = {own_queue}
            WHERE starts_with(queue_name, ?) AND queue_name <> {own_queue}
            AND queue_name NOT IN (SELECT ? || owner FROM workers)""",
        [private_queue("")] * 2,
    ):
        workers.wake(session, [None], workers.CALLS)
    inbox.drop_undeliverable(session)


def _line_up_again(session: Session, calls: Sequence[_Held]) -> None:
    for call in calls:
        Jobs(session).retry(call.job_id, call.queue)
        if call.may_be_sent:
            session.execute("UPDATE calls SET may_be_sent = false WHERE job_id = ?", [call.job_id])
    if calls:
        workers.wake(session, [None], workers.CALLS)  # Procrastinate tells only of new jobs.


def _withdraw(session: Session, calls: Sequence[_Held]) -> None:
    Jobs(session).finish(it.job_id for it in calls)
    inbox.send(session, [(it.worker, Withdrawn(it.job_id)) for it in calls if it.worker])


def _held(session: Session, where: str, parameters: Sequence[Any]) -> list[_Held]:
    found = session.rows(f"SELECT job_id FROM calls WHERE {where}", parameters)
    return _by_id(session, [job_id for (job_id,) in found])


def _by_id(session: Session, job_ids: Sequence[int]) -> list[_Held]:
    if not job_ids:
        return []
    sql = """SELECT id, status = 'doing', worker_id FROM procrastinate_jobs
             WHERE id = ANY(?::bigint[]) ORDER BY id FOR UPDATE"""
    jobs = {job_id: job for job_id, *job in session.rows(sql, [list(job_ids)])}
    # Read only now, since after waiting for a lock a statement sees only that row as it is now.
    rows = session.rows(
        """SELECT job_id, caller, queue, may_be_sent FROM calls
           WHERE job_id = ANY(?::bigint[]) ORDER BY job_id""",
        [list(jobs)],
    )
    owners = {row[0]: row[1] for row in session.rows("SELECT worker_id, owner FROM workers")}
    held = []
    for job_id, caller, queue, may_be_sent in rows:
        is_begun, worker_id = jobs[job_id]
        worker = owners.get(worker_id) if is_begun else None
        held.append(_Held(job_id, caller, queue, may_be_sent, is_begun, worker_id, worker))
    return held
