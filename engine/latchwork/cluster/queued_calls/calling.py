"""The caller's end of a queued call: it posts the call, lets it go, and waits for the answer."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from latchwork.cluster.membership import Membership
from latchwork.cluster.queued_calls.letters import (
    Answer,
    Dropped,
    Go,
    Logged,
    Order,
    Raised,
    Ready,
    Returned,
    ToCaller,
    Withdrawn,
    is_last,
)
from latchwork.cluster.queued_calls.mailbox import Mailbox
from latchwork_bindings.calls import Call, Declined, OutcomeLost, traceparent
from latchwork_bindings.outcomes import timed_out
from latchwork_bindings.thread_calls import LateResults
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Function

_OLDEST_VIEW = 0.25
_QUICK_SECONDS = 0.02
_log = logging.getLogger("latchwork")


@dataclass(eq=False, slots=True)
class _Posted:
    ticket: str
    state: Function
    call: Call
    news: asyncio.Event = field(default_factory=asyncio.Event)
    worker: str | None = None  # Known once it is ready.
    has_go: bool = False
    answer: Answer | None = None


class _Repeat:
    """The same call, after a worker was lost with it."""

    is_repeat = True

    def __init__(self, call: Call) -> None:
        self._call = call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._call, name)


class Caller:
    def __init__(self, member: Membership, mailbox: Mailbox, queues: Mapping[str, str]) -> None:
        self.queues = queues  # By function.
        self.posted: dict[str, _Posted] = {}
        self._member = member
        self._mailbox = mailbox
        self._tickets = (f"{member.owner}{number:012x}" for number in itertools.count())
        # The calls that were given up but may still run, and the same by idempotency key.
        self._given_up: dict[str, asyncio.Event] = {}
        self._endings: dict[str, asyncio.Event] = {}
        self._late_results = LateResults()
        self._unserved: set[str] = set()
        self._stopping = False

    async def call(
        self, state: Function, call: Call, here: Callable[[Call], Awaitable[bytes]]
    ) -> bytes:
        if self._endings:
            await self._await_earlier_try(state, call)
        if self._late_results and (late := self._late_results.take(call.idempotency_key)):
            return late
        queue, has_departed = self.queues[state.function_id], False
        while True:
            await self._member.look(unless_within=_OLDEST_VIEW)
            if self._stopping and not has_departed:  # The engine will cancel this task.
                await asyncio.Event().wait()
            try:
                if self._is_left_to_us(queue):
                    return await here(call)
                posted = _Posted(next(self._tickets), state, call)
                answer = await self._ask_a_worker(posted)
                if isinstance(answer, Raised):
                    raise answer.error()
            except StateError as error:
                if isinstance(call, _Repeat) and not isinstance(error, Declined | OutcomeLost):
                    # That this try did nothing says nothing of the one that was lost.
                    fields = error.error_type, error.code, error.message, error.description
                    raise OutcomeLost(*fields, **error.extra) from None
                raise
            if isinstance(answer, Returned):
                return answer.result
            has_departed |= posted.worker is not None
            # A process that stops leaves a plain call for whoever goes on, instead of repeating it.
            if answer.is_in_doubt if call.at_most_once else self._stopping and has_departed:
                cause = "its worker was lost during the call"
                raise OutcomeLost("execution_failure", "WORKER_DIED", cause)
            if answer.is_in_doubt:
                call = cast(Call, _Repeat(call))

    def hear(self, letter: ToCaller) -> None:
        if (posted := self.posted.get(letter.ticket)) is None:
            return
        if isinstance(letter, Logged):
            posted.call.log(letter.line)
            return
        posted.news.set()
        if isinstance(letter, Ready):
            posted.worker = letter.worker
            return
        posted.answer = posted.answer or letter
        if is_last(letter):
            del self.posted[letter.ticket]
            self._note_pace(posted, letter)
            self._end_if_given_up(posted, letter)
        else:
            self._give_up(posted)

    def lose(self, ticket: str) -> None:
        if ticket in self.posted:
            self.hear(Dropped(ticket, is_in_doubt=self.posted[ticket].has_go))

    def review(self) -> None:
        """Deals with the calls whose queue has lost its last worker."""
        unserved = {it for it, queue in self.queues.items() if not self._member.is_served(queue)}
        self._unserved &= unserved
        for posted in list(self.posted.values()) if unserved - self._unserved else ():
            function_id = posted.state.function_id
            if posted.worker is not None or function_id not in unserved - self._unserved:
                continue
            if not self._member.is_worker:
                self._take_back(posted)
            else:
                self._unserved.add(function_id)
                _log.warning("Calls of %r wait for a worker on its queue.", function_id)

    def stop(self) -> None:
        self._stopping = True
        for posted in [it for it in self.posted.values() if it.worker is None]:
            self._take_back(posted)

    async def _ask_a_worker(self, posted: _Posted) -> Answer:
        ticket, state, call = posted.ticket, posted.state, posted.call
        self.posted[ticket] = posted
        self._mailbox.post(self.queues[state.function_id], ticket, _order(state, call))
        try:
            with self._member.clock.busy:
                await posted.news.wait()
                if posted.worker is not None:
                    posted.news.clear()
                    await call.depart()
                    if posted.answer is None:
                        posted.has_go = True
                        self._mailbox.send(posted.worker, Go(ticket))
                        await posted.news.wait()
        except BaseException:
            if posted.worker is None or not posted.has_go:
                self._take_back(posted)
            elif posted.answer is None:
                self._give_up(posted)
                self._mailbox.send(posted.worker, Withdrawn(ticket))
            elif is_last(posted.answer):  # It came in the same turn as the cancellation.
                self._give_up(posted)
                self._end_if_given_up(posted, posted.answer)
            raise
        assert posted.answer is not None
        return posted.answer

    async def _await_earlier_try(self, state: Function, call: Call) -> None:
        """A retry must not overlap a thread that still runs, on whichever worker."""
        if (ending := self._endings.get(call.idempotency_key)) is None:
            return
        try:
            with self._member.clock.busy:
                await asyncio.wait_for(ending.wait(), state.timeout)
        except TimeoutError:
            subject = f"An earlier try at {state.function_id!r} still runs, and did not end"
            raise timed_out(subject, state.timeout, sent=False) from None

    def _take_back(self, posted: _Posted) -> None:
        if posted.ticket in self.posted:
            self._mailbox.withdraw(posted.ticket)
            self.lose(posted.ticket)

    def _give_up(self, posted: _Posted) -> None:
        if posted.ticket not in self._given_up:
            ending = self._given_up[posted.ticket] = asyncio.Event()
            self._endings[posted.call.idempotency_key] = ending
            posted.call.outlives_its_task()

    def _end_if_given_up(self, posted: _Posted, answer: Answer) -> None:
        if (ending := self._given_up.pop(posted.ticket, None)) is None:
            return
        key, result = posted.call.idempotency_key, None
        if isinstance(answer, Returned):
            self._late_results.keep(key, result := answer.result)
        self._endings.pop(key, None)
        ending.set()
        posted.call.ended_late(result)

    def _note_pace(self, posted: _Posted, answer: Answer) -> None:
        queue = self.queues[posted.state.function_id]
        if isinstance(answer, Returned) and answer.seconds < _QUICK_SECONDS:
            self._mailbox.quick_queues.add(queue)
        elif not isinstance(answer, Raised):
            self._mailbox.quick_queues.discard(queue)

    def _is_left_to_us(self, queue: str) -> bool:
        """A worker keeps to its own queues. Any other process does what no worker would."""
        return not self._member.is_worker and not self._member.others_on(queue)


def _order(state: Function, call: Call) -> Order:
    return Order(
        function_id=state.function_id,
        timeout=state.timeout,
        payload=call.payload,
        idempotency_key=call.idempotency_key,
        attempt=call.attempt,
        execution_id=call.execution_id,
        item_index=call.item_index,
        at_most_once=call.at_most_once,
        is_repeat=call.is_repeat,
        traceparent=traceparent.get(),
    )
