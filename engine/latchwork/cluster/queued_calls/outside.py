"""The outside world of one process in a cluster, where a queued function runs on any worker."""

from collections.abc import Coroutine
from functools import partial
from typing import Any, cast

from latchwork.cluster import notices
from latchwork.cluster.jobs.deferring import function_queue
from latchwork.cluster.limits.gates import SharedLimits
from latchwork.cluster.limits.stuck_threads import WatchedCall
from latchwork.cluster.membership import Membership
from latchwork.cluster.queued_calls.answering import Answerer
from latchwork.cluster.queued_calls.calling import Caller
from latchwork.cluster.queued_calls.letters import Go, Letter, ToWorker
from latchwork.cluster.queued_calls.mailbox import Mailbox
from latchwork.project import Project
from latchwork_bindings.calls import Call
from latchwork_bindings.outside import Outside
from latchwork_circuits.model import CallState, Function


class ClusterOutside(Outside):
    def __init__(self, project: Project, member: Membership) -> None:
        settings = project.settings.functions
        self.queue_names = {
            function_id: given.queue
            for function_id, given in settings.items()
            if given.queue is not None and function_id in project.functions
        }
        self._limits = SharedLimits(member, {it: settings[it].limit for it in self.queue_names})
        super().__init__(
            project.functions,
            project.settings,
            project_dir=project.directory,
            clock=member.clock,
            limits=self._limits,
            stand_ins=project.stand_ins,
        )
        self._mailbox = Mailbox(member, self._deliver, self._lose)
        queues = {it: function_queue(name, it) for it, name in self.queue_names.items()}
        self.caller = Caller(member, self._mailbox, queues)
        self.answerer = Answerer(member, self._mailbox, self._limits, self._call_here)

    def call(self, state: CallState, call: Call) -> Coroutine[Any, Any, bytes]:
        if not isinstance(state, Function):
            return super().call(state, call)
        if state.function_id in self.queue_names:
            here = partial(self._call_here, state.function_id, timeout=state.timeout)
            return self.caller.call(state, call, here)
        return super().call(state, self._watched(state.function_id, call, state.timeout))

    def hear(self, topic: str) -> None:
        if topic == notices.PLACES:
            self._limits.look_for_places()
        elif topic == notices.MAIL and self.queue_names:
            self._mailbox.check([])
        elif tickets := [*self.caller.posted, *self.answerer.taken]:
            self._mailbox.check(
                tickets
            )  # A missed notice then delays a call, but cannot strand it.

    def stop(self) -> None:
        """Gives back and takes back whatever has not begun."""
        self.caller.stop()
        self.answerer.stop()

    async def close(self) -> None:
        """Cancels the calls that it took, and sends the answers that it has."""
        await self.answerer.close()
        await self._mailbox.close()
        await self._limits.close()

    async def _call_here(self, function_id: str, call: Call, timeout: float | None) -> bytes:
        call = self._watched(function_id, call, timeout)
        return await self._functions.call_by_id(function_id, call, timeout)

    def _watched(self, function_id: str, call: Call, timeout: float | None) -> Call:
        given = self._settings.functions.get(function_id)
        if given is None or given.limit.concurrency is None:
            return call
        gate = self._limits.limited_gate(f"function:{function_id}", given.limit)
        return cast(Call, WatchedCall(call, gate, timeout))

    def _deliver(self, letter: Letter) -> None:
        if not isinstance(letter, ToWorker):
            self.caller.hear(letter)
        elif (taken := self.answerer.taken.get(letter.ticket)) is None:
            return
        elif isinstance(letter, Go):
            taken.go.set()
        else:
            taken.drop()

    def _lose(self, ticket: str) -> None:
        self.caller.lose(ticket)
        if ticket in self.answerer.taken:
            self.answerer.taken[ticket].drop()
