"""Finds this process's work in a PostgreSQL journal.

What a process owns, it drives just as on SQLite. This adds how it comes to own something: by a job
while there are workers, and otherwise by starting it or waiting for it.
"""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import monotonic

from latchwork.cluster import calls, handover, shares, takeover, workers
from latchwork.cluster.exchange import Exchange
from latchwork.cluster.handover import QUEUE
from latchwork.cluster.jobs import EXECUTIONS
from latchwork.cluster.membership import Membership
from latchwork.errors import JournalError, Refused
from latchwork.journal import ownership
from latchwork.journal.database import Session
from latchwork.journal.executions import ExecutionRow, Launch
from latchwork.journal.ownership import Claim
from latchwork.runtime.aborts import abort_family
from latchwork.runtime.runtime import Duties, Runtime
from latchwork.runtime.steward import CLAIMS_PER_ROUND, MOST_RUNS, LocalSteward, Survey
from latchwork_circuits.suggestions import did_you_mean

DEFAULT_QUEUE = "default"  # Executions are on it.
_OLDEST_VIEW = 0.05
_log = logging.getLogger("latchwork")


class ClusterSteward(LocalSteward):
    def __init__(self, runtime: Runtime, member: Membership, exchange: Exchange) -> None:
        super().__init__(runtime, member)
        self._member = member
        self._exchange = exchange
        self._shares = shares.Shares()
        self._sweep_seconds = member.journal.database.takeover_seconds / 3
        self._swept_at = monotonic()
        member.listeners |= {"": self.nudge, EXECUTIONS: self._look_for_executions}

    async def start(self, launch: Launch, here: bool) -> tuple[str, ExecutionRow | None]:
        if not here:
            await self._member.look(unless_within=_OLDEST_VIEW)
        if here or not self._member.takers_of(EXECUTIONS):
            return await super().start(launch, here)
        return await self.journal.write(partial(handover.admit, launch=launch))

    async def abort(self, execution_id: str) -> None:
        await self._member.look()
        await abort_family(self.runtime, execution_id, self._member.is_present, self.seize)

    async def orphans(self) -> list[str]:
        member = self._member
        unfinished = await self.journal.read(ownership.unfinished)
        await member.look()
        is_served = member.is_served(EXECUTIONS)
        return [
            execution_id
            for execution_id, owner in unfinished
            if not (is_served if owner is None or owner == QUEUE else member.is_present(owner))
        ]

    async def serve(self, duties: Duties) -> None:
        member = self._member
        member.queues, member.is_worker = self._queues_for(duties.queues), True
        self._exchange.taker.concurrency = duties.concurrency
        self.arrive()
        await self.journal.write(self._announce)
        self._exchange.look_for_calls()
        self.nudge()

    def calls_in_flight(self) -> list[asyncio.Task[None]]:
        return self._exchange.taker.calls_in_flight()

    async def stop(self) -> None:
        member = self._member
        member.journal.lose_patience()
        member.queues = ()
        await super().stop()
        await self._exchange.stop()
        if member.is_worker:
            with suppress(JournalError):
                await self.journal.write(self._announce)

    async def close(self) -> None:
        try:
            await self._exchange.close()
            if self._member.has_arrived:
                await self.journal.write(partial(takeover.leave, member=self._member))
        finally:
            self._member.depart()

    def enrol(self, session: Session) -> None:
        self._member.enrol(session)

    async def seize(self, execution_id: str) -> Claim | None:
        await self.journal.write(partial(calls.withdraw_all_of, execution_id=execution_id))
        return await super().seize(execution_id)

    async def make_round(self) -> None:
        member = self._member
        member.arrive()
        await member.look(unless_within=_OLDEST_VIEW)
        own = next((it for it in member.workers if it.owner == self.owner), None)
        if own is not None:
            self._exchange.taker.review(own.worker_id)
        elif member.is_worker:  # It was taken for dead.
            await self.journal.write(self._announce)
        await self._sweep_if_due()
        self._exchange.dispatcher.review()
        # The only worker has nobody to hand a job to, and claims what is due directly.
        drives = EXECUTIONS in member.queues
        self.claims_unowned = drives and not member.takers_of(EXECUTIONS)
        if drives:
            await self._hand_over()
        await super().make_round()

    def survey(self, session: Session, watched: list[str], queued_in: set[str]) -> Survey:
        survey = super().survey(session, watched, queued_in)
        if not self._member.takers_of(EXECUTIONS):
            return survey
        return replace(survey, awaited={it: by or QUEUE for it, by in survey.awaited.items()})

    def _queues_for(self, wanted: Collection[str] | None) -> list[str]:
        names, queues = self._exchange.queue_names, self._exchange.dispatcher.queues
        known = sorted({DEFAULT_QUEUE, *names.values()})
        for name in wanted or ():
            if name not in known:
                raise Refused(
                    f"No function has the queue {name!r}.{did_you_mean(name, known)}"
                    f" The queues are: {', '.join(known)}."
                )
        chosen = wanted or known
        of_functions = [queues[it] for it, name in names.items() if name in chosen]
        return [EXECUTIONS, *of_functions] if DEFAULT_QUEUE in chosen else of_functions

    def _announce(self, session: Session) -> None:
        self._member.enrol(session)
        workers.set_queues(session, self.owner, self._member.queues)

    def _look_for_executions(self) -> None:
        if EXECUTIONS in self._member.queues:
            self.nudge()

    async def _sweep_if_due(self) -> None:
        member = self._member
        any_dead = any(it.is_dead and it.owner != self.owner for it in member.workers)
        if (any_dead and member.may_judge) or monotonic() > self._swept_at + self._sweep_seconds:
            self._swept_at = monotonic()
            for owner in await self.journal.write(partial(takeover.sweep, member=member)):
                _log.info("The worker %s is gone. Others go on with its work.", owner)
            await member.look()
            self._exchange.look_unasked()

    async def _hand_over(self) -> None:
        member, owner, now = self._member, self.owner, self.clock.now()
        takers = [owner, *member.takers_of(EXECUTIONS)]
        room = min(CLAIMS_PER_ROUND, MOST_RUNS - len(self.runtime.runs))

        def look(session: Session) -> tuple[list[tuple[str, float]], int]:
            unowned = [] if self.claims_unowned else ownership.soonest(session, None, 1)
            if (line := shares.lines(session, [EXECUTIONS]).get(EXECUTIONS)) is None:
                return unowned, 0
            driven = handover.driven_by_each(session, takers)
            mine, begun = driven.get(owner, 0), sum(driven.values())
            due = self._shares.due(EXECUTIONS, line, mine=mine, begun=begun, takers=len(takers))
            return unowned, min(due, room)

        unowned, share = await self.journal.read(look)
        if share > 0:
            await self.journal.write(lambda it: handover.take(it, owner, member.enrol(it), share))
            self.nudge()
        if unowned and unowned[0][1] <= now:
            await self.journal.write(partial(handover.offer_due, now=now))
            self.nudge()
        elif unowned:
            self.set_alarm(unowned[0][1])
