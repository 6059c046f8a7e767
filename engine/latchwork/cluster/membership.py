"""This process as one of many: its place among the workers, and its latest view of the others."""

import asyncio
import math
from collections.abc import Callable, Sequence
from time import monotonic

from latchwork.cluster import jobs, workers
from latchwork.cluster.handover import QUEUE
from latchwork.cluster.heartbeat import ANYTHING, Heartbeat
from latchwork.cluster.jobs import EXECUTIONS
from latchwork.cluster.postgres.journal import PatientJournal
from latchwork.cluster.workers import Worker
from latchwork.journal.database import Session
from latchwork_bindings.clock import Clock


class Membership:
    is_shared = True

    def __init__(self, journal: PatientJournal, clock: Clock) -> None:
        self.journal = journal
        self.clock = clock
        self.owner = journal.database.owner
        self.is_worker = False
        self.queues: Sequence[str] = ()  # Those from which it takes jobs now.
        self.function_queues: Sequence[str] = ()  # All that the project has.
        self.workers: list[Worker] = []
        self.pauses: dict[str, float] = {}  # Until when, by this process's clock.
        self.listeners: dict[str, Callable[[], None]] = {}  # By what a notification is about.
        self._heartbeat: Heartbeat | None = None
        self._looked_at = -math.inf
        self._looking = asyncio.Lock()

    @property
    def has_arrived(self) -> bool:
        return self._heartbeat is not None

    @property
    def may_judge(self) -> bool:
        return self._heartbeat is not None and self._heartbeat.may_judge

    def arrive(self) -> None:
        """A process that only reads, or only hands work to others, never needs to."""
        if self._heartbeat is None:
            of_calls = (*self.function_queues, jobs.private_queue(self.owner))
            topics = {jobs.channel_of(queue): workers.CALLS for queue in of_calls}
            topics[jobs.channel_of(EXECUTIONS)] = EXECUTIONS
            self._heartbeat = Heartbeat(self.journal.database, topics, self._hear)

    def depart(self) -> None:
        self.listeners.clear()
        if self._heartbeat is not None:
            self._heartbeat.stop()

    def is_alive(self, owner: str) -> bool:
        """Whether to leave it its executions. A dead worker's are freed by the sweep alone."""
        return owner != QUEUE or self.is_served(EXECUTIONS)

    def is_served(self, queue: str) -> bool:
        return queue in self.queues or bool(self.takers_of(queue))

    def is_present(self, owner: str) -> bool:
        """As far as the latest view shows."""
        present = (it.owner for it in self.workers if it.is_connected and not it.is_dead)
        return owner == self.owner or owner in present

    def takers_of(self, queue: str) -> list[str]:
        """The other processes that take jobs from it."""
        others = (it for it in self.workers if it.owner != self.owner and it.is_connected)
        return [it.owner for it in others if queue in it.queues and not it.is_dead]

    def enrol(self, session: Session) -> int:
        """Comes first in any transaction by which this process takes something on."""
        takeover_seconds = self.journal.database.takeover_seconds
        return workers.enrol(session, self.owner, self.queues, takeover_seconds)

    def shared_time(self, session: Session) -> float:
        """The database's, since machines' clocks differ. A test's clock stands for it."""
        if type(self.clock) is not Clock:
            return self.clock.now()
        return float(session.rows("SELECT date_part('epoch', clock_timestamp())")[0][0])

    async def look(self, unless_within: float = 0.0) -> None:
        """Reads the workers and pauses again, unless that was done so few seconds ago."""
        wanted = monotonic() - unless_within
        if self._looked_at >= wanted:
            return
        async with self._looking:
            if self._looked_at < wanted:
                began = monotonic()
                self.workers, pauses = await self.journal.read(self._view)
                self._looked_at, now = began, self.clock.now()
                kept = {target: until for target, until in self.pauses.items() if until > now}
                self.pauses = kept | {it: max(until, kept.get(it, 0)) for it, until in pauses}

    def _view(self, session: Session) -> tuple[list[Worker], list[tuple[str, float]]]:
        pauses = session.rows("SELECT target, until FROM pauses")
        ahead = self.shared_time(session) - self.clock.now() if pauses else 0
        return workers.everyone(session), [(target, until - ahead) for target, until in pauses]

    def _hear(self, news: set[str]) -> None:
        for about, listener in self.listeners.items():
            if about in news or ANYTHING in news:
                listener()
