"""This process as one of many: its row among the members, and its latest view of the others."""

import asyncio
import math
from collections.abc import Sequence
from time import monotonic
from typing import NamedTuple

from latchwork.cluster import notices
from latchwork.cluster.postgres.journal import PatientJournal
from latchwork.cluster.postgres.session import application_name
from latchwork.journal.database import Session
from latchwork_bindings.clock import Clock

_MEMBERS = f"""
SELECT owner, queues, concurrency, takeover_seconds, EXISTS (
    SELECT FROM pg_stat_get_activity(NULL)
    WHERE application_name = '{application_name("")}' || owner
) FROM members"""


class Member(NamedTuple):
    owner: str
    queues: list[str]
    concurrency: int
    takeover_seconds: float
    is_connected: bool


class Membership:
    def __init__(self, journal: PatientJournal, clock: Clock) -> None:
        self.journal = journal
        self.clock = clock
        self.owner = journal.database.owner
        self.is_worker = False
        self.queues: Sequence[str] = ()  # Those from which it takes jobs now.
        self.concurrency = 1
        self.members: dict[str, Member] = {}
        self.pauses: dict[str, float] = {}  # Until when, by this process's clock.
        self._looked_at = self._changed_at = -math.inf
        self._looking = asyncio.Lock()

    def is_present(self, owner: str) -> bool:
        return owner == self.owner or (owner in self.members and self.members[owner].is_connected)

    def is_served(self, queue: str) -> bool:
        return queue in self.queues or bool(self.others_on(queue))

    def others_on(self, queue: str) -> list[Member]:
        others = (it for it in self.members.values() if it.owner != self.owner)
        return [it for it in others if it.is_connected and queue in it.queues]

    def enrol(self, session: Session) -> None:
        """Comes first in a transaction that takes something on, and keeps a takeover out of it."""
        if not session.rows("SELECT 1 FROM members WHERE owner = ? FOR KEY SHARE", [self.owner]):
            self.announce(session)

    def announce(self, session: Session) -> None:
        takeover_seconds = self.journal.database.takeover_seconds
        session.insert(
            "members (owner, queues, concurrency, takeover_seconds)",
            [(self.owner, [*self.queues], self.concurrency, takeover_seconds)],
            """ON CONFLICT (owner) DO UPDATE
               SET queues = excluded.queues, concurrency = excluded.concurrency""",
        )
        if self.is_worker:
            notices.tell(session, notices.MEMBERS)

    def shared_time(self, session: Session) -> float:
        """Gives the database's time, since machines' clocks differ, or that of a test's clock."""
        if type(self.clock) is not Clock:
            return self.clock.now()
        return float(session.rows("SELECT date_part('epoch', clock_timestamp())")[0][0])

    def note_change(self) -> None:
        self._changed_at = monotonic()

    async def look(self, unless_within: float = 0.0) -> None:
        """Reads the members and pauses, unless the view is that fresh and nothing has changed."""
        wanted = max(monotonic() - unless_within, self._changed_at)
        if self._looked_at >= wanted:
            return
        async with self._looking:
            if self._looked_at < wanted:
                began = monotonic()
                self.members, pauses = await self.journal.read(self._view)
                self._looked_at, now = began, self.clock.now()
                kept = {target: until for target, until in self.pauses.items() if until > now}
                self.pauses = kept | {it: max(until, kept.get(it, 0)) for it, until in pauses}

    def _view(self, session: Session) -> tuple[dict[str, Member], list[tuple[str, float]]]:
        pauses = session.rows("SELECT target, until FROM pauses")
        ahead = self.shared_time(session) - self.clock.now() if pauses else 0
        members = {row[0]: Member(*row) for row in session.rows(_MEMBERS)}
        return members, [(target, until - ahead) for target, until in pauses]
