"""Procrastinate's jobs and workers, used inside the journal's own transactions.

Its stock worker fetches and finishes a job in transactions of their own, finishes one that another
worker has since taken, and stops at a lost connection. Here a job is deferred, fetched or finished
in the same commit as what that stands for, so no crash can come between the two.
"""

import hashlib
import re
from collections.abc import Coroutine, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from procrastinate import BaseConnector
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager, get_channel_for_queues

from latchwork.cluster.postgres.session import PostgresSession
from latchwork.journal.database import Session

T = TypeVar("T")
EXECUTIONS = "executions"  # The queue of executions that are due.
_LONGEST_QUEUE = 40  # Procrastinate puts it in the name of a channel, which has 63 bytes.
_PARAMETER = re.compile(r"%\((\w+)\)s")
_AT_ONCE = datetime(2000, 1, 1, tzinfo=UTC)  # By any machine's clock.
_CENTURY = 100 * 365 * 86_400


def function_queue(queue: str, function_id: str) -> str:
    """Each function has a line of its own, so a slow one holds up no other."""
    name = f"{queue}/{function_id}"
    if len(name) <= _LONGEST_QUEUE and name.isascii() and name.isprintable():
        return name
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:_LONGEST_QUEUE]


def private_queue(owner: str) -> str:
    return f"@{owner}"


def channel_of(queue: str) -> str:
    """On which Procrastinate tells of a new job."""
    [channel] = get_channel_for_queues([queue])
    return channel


def new_job(queue: str, task: str, **ids: str) -> Job:
    return Job(queue=queue, lock=None, queueing_lock=None, task_name=task, task_kwargs={**ids})


class Jobs:
    def __init__(self, session: Session) -> None:
        assert isinstance(session, PostgresSession)
        self._manager = JobManager(_SessionConnector(session))

    def defer(self, jobs: list[Job]) -> list[int]:
        return [job.id or 0 for job in self._manager.batch_defer_jobs(jobs)] if jobs else []

    def fetch(self, queues: Sequence[str], worker_id: int, most: int) -> list[Job]:
        found: list[Job] = []
        while len(found) < most and (job := _now(self._manager.fetch_job(queues, worker_id))):
            found.append(job)
        return found

    def finish(self, job_ids: Iterable[int]) -> None:
        for job_id in job_ids:
            _now(self._manager.finish_job_by_id_async(job_id, Status.SUCCEEDED, delete_job=True))

    def retry(self, job_id: int, queue: str) -> None:
        self._manager.retry_job_by_id(job_id, _AT_ONCE, queue=queue)

    def abandoned(self) -> list[int]:
        """Those that were begun by a worker that is no longer registered."""
        stalled = _now(self._manager.get_stalled_jobs(seconds_since_heartbeat=_CENTURY))
        return [job.id or 0 for job in stalled]

    def register_worker(self) -> int:
        return _now(self._manager.register_worker())

    def unregister_worker(self, worker_id: int) -> None:
        _now(self._manager.unregister_worker(worker_id))

    def beat(self, worker_id: int) -> None:
        _now(self._manager.update_heartbeat(worker_id))


class _SessionConnector(BaseConnector):
    def __init__(self, session: PostgresSession) -> None:
        self._session = session

    def get_sync_connector(self) -> BaseConnector:
        return self

    def execute_query_all(self, query: str, **arguments: Any) -> list[dict[str, Any]]:
        values = [arguments[name] for name in _PARAMETER.findall(query)]
        return self._session.records(_PARAMETER.sub("?", query), values)

    def execute_query(self, query: str, **arguments: Any) -> None:
        self.execute_query_all(query, **arguments)

    async def execute_query_all_async(self, query: str, **arguments: Any) -> list[dict[str, Any]]:
        return self.execute_query_all(query, **arguments)

    async def execute_query_one_async(self, query: str, **arguments: Any) -> dict[str, Any]:
        return self.execute_query_all(query, **arguments)[0]

    async def execute_query_async(self, query: str, **arguments: Any) -> None:
        self.execute_query_all(query, **arguments)


def _now(work: Coroutine[Any, Any, T]) -> T:
    """Much of Procrastinate is only async, but on a connector that blocks it never suspends."""
    try:
        work.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("Procrastinate waited for something other than its connector.")
