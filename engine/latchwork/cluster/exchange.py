"""The outside world of one process in a cluster, where a queued function runs on any worker."""

from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from latchwork.cluster import inbox, workers
from latchwork.cluster.dispatch import Dispatcher
from latchwork.cluster.inbox import Marked, Withdrawn
from latchwork.cluster.jobs import function_queue
from latchwork.cluster.limits import SharedLimits
from latchwork.cluster.membership import Membership
from latchwork.cluster.pump import Pump
from latchwork.cluster.shares import LEFT_FOR_OTHERS
from latchwork.cluster.taking import Taker
from latchwork.errors import JournalError
from latchwork.journal.database import Session
from latchwork.project import Project
from latchwork_bindings.calls import Call
from latchwork_bindings.outside import Outside
from latchwork_circuits.model import Function, Webhook


class Exchange(Outside):
    """All that both ends have ready goes in one transaction, which also drains the inbox."""

    def __init__(self, project: Project, member: Membership) -> None:
        self._limits = SharedLimits(member)
        super().__init__(
            project.functions,
            project.settings,
            project_dir=project.directory,
            clock=member.clock,
            limits=self._limits,
            webhook_stand_ins=project.stand_in_webhooks,
        )
        self._member = member
        self._pump = Pump(self._step, member.clock)
        self._has_mail = False
        self.queue_names = {
            function_id: given.queue
            for function_id, given in project.settings.functions.items()
            if given.queue is not None and function_id in project.functions
        }
        queues = {it: function_queue(name, it) for it, name in self.queue_names.items()}
        self.dispatcher = Dispatcher(member, queues, self._pump.kick)
        self.taker = Taker(member, self._call_function, self._pump.kick)
        member.function_queues = list(queues.values())
        member.listeners |= {inbox.MAIL: self._note_mail, workers.CALLS: self.look_for_calls}

    def call(self, state: Function | Webhook, call: Call) -> Coroutine[Any, Any, bytes]:
        if isinstance(state, Function) and state.function_id in self.queue_names:
            return self.dispatcher.call(state, call, partial(super().call, state, call))
        return super().call(state, call)

    def look_for_calls(self) -> None:
        if self._member.is_worker and self.queue_names:
            self._pump.kick()

    def look_unasked(self) -> None:
        """So that a missed notification can delay a call, but not strand it."""
        self._note_mail()

    async def stop(self) -> None:
        """Gives back and recalls whatever has not begun."""
        if self.queue_names:
            self.taker.stop()
            await self._pump.flush()  # What it gives back may be its own to recall.
            self.dispatcher.stop()
            await self._pump.flush()

    async def close(self) -> None:
        """Cancels the calls that it took, once it has sent the answers that it has."""
        await self.taker.close()
        await self._pump.stop()
        await self._limits.close()
        with suppress(JournalError):
            await self._step()

    def _note_mail(self) -> None:
        if self.queue_names:
            self._has_mail = True
            self._pump.kick()

    async def _step(self) -> float | None:
        dispatcher, taker = self.dispatcher, self.taker
        errands, chores = dispatcher.plan(), taker.plan()
        had_mail, self._has_mail = self._has_mail, False
        if not (errands or chores or had_mail):
            return None

        def exchange(session: Session) -> tuple[Any, Any, list[inbox.Letter]]:
            sent, taken = dispatcher.carry_out(session, errands), taker.carry_out(session, chores)
            return sent, taken, inbox.drain(session, self._member.owner)

        try:
            sent, (fetched, left_some), letters = await self._member.journal.write(exchange)
        except Exception:
            dispatcher.put_back(errands)
            taker.put_back(chores)
            self._has_mail = True
            raise
        dispatcher.settle(errands, *sent)
        taker.begin(fetched)
        for letter in letters:
            if isinstance(letter, Marked | Withdrawn):
                taker.hear(letter)
            else:
                dispatcher.hear(letter)
        return LEFT_FOR_OTHERS if left_some else None
