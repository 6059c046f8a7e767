"""The caller's end of a queued call: it posts the call, and waits for a worker's answer."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from latchwork.cluster import calls
from latchwork.cluster.calls import Order
from latchwork.cluster.inbox import Logged, Raised, Ready, Returned, ToCaller
from latchwork.cluster.membership import Membership
from latchwork.journal.database import Session
from latchwork_bindings.calls import Call
from latchwork_circuits.model import Function

_OLDEST_VIEW = 0.25
_STRAGGLERS_KEPT = 10_000
_log = logging.getLogger("latchwork")


@dataclass(eq=False, slots=True)
class _Pending:
    order: Order
    call: Call
    # None says that it was recalled before any worker began it.
    news: asyncio.Queue[Ready | Returned | Raised | None] = field(default_factory=asyncio.Queue)
    job_id: int | None = None
    is_wanted: bool = True


@dataclass(slots=True)
class Errands:
    """What one transaction does for the callers in this process."""

    post: list[_Pending] = field(default_factory=list)
    mark: list[int] = field(default_factory=list)
    recall: list[int] = field(default_factory=list)
    withdraw: list[int] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.post or self.mark or self.recall or self.withdraw)


class Dispatcher:
    def __init__(
        self, member: Membership, queues: Mapping[str, str], kick: Callable[[], None]
    ) -> None:
        self.queues = queues  # By function.
        self._member = member
        self._kick = kick
        self._errands = Errands()
        self._posted: dict[int, _Pending] = {}
        self._stragglers: dict[str, str] = {}  # The worker on which a call timed out, by its key.
        self._unserved: set[str] = set()
        self._stopping = False

    async def call(
        self, state: Function, call: Call, here: Callable[[], Awaitable[bytes]]
    ) -> bytes:
        await self._member.look(unless_within=_OLDEST_VIEW)
        if self._is_left_to_us(self.queues[state.function_id]):
            return await here()
        # An at_most_once call is marked only when a worker is ready to make it, so that a crash
        # casts no doubt on those that still wait.
        if not state.at_most_once:
            await call.depart()
        pending = _Pending(self._order(state, call), call)
        self._errands.post.append(pending)
        self._kick()
        self._member.clock.busy.begin()
        try:
            answer = await self._answer(pending)
        finally:
            self._member.clock.busy.end()
            pending.is_wanted = False
            if pending.job_id is not None and pending.job_id in self._posted:
                del self._posted[pending.job_id]
                self._errands.withdraw.append(pending.job_id)
                self._kick()
        if isinstance(answer, Returned):
            return answer.result
        if answer is None:
            return await here()
        error = answer.error()
        if error.error_type == "timeout_error" and answer.worker is not None:
            self._stragglers[call.idempotency_key] = answer.worker
            if len(self._stragglers) > _STRAGGLERS_KEPT:
                del self._stragglers[next(iter(self._stragglers))]
        raise error

    def review(self) -> None:
        """Deals with calls whose queue has lost its last worker."""
        if not self._posted:
            return
        served = set(filter(self._member.is_served, self.queues.values()))
        self._unserved -= served
        for job_id, pending in self._posted.items():
            queue = pending.order.queue
            if queue in served or queue in self._unserved:
                continue
            if self._is_left_to_us(queue):
                self._errands.recall.append(job_id)
                self._kick()
            elif not self._stopping:
                self._unserved.add(queue)
                _log.warning(
                    "Calls of %r wait for a worker on its queue.", pending.order.function_id
                )

    def stop(self) -> None:
        """Recalls what no worker has begun, which is left for whoever goes on."""
        self._stopping = True
        for job_id in list(self._posted):
            self._take_back(job_id)
        for pending in self._errands.post:
            _leave_for_later(pending)

    def plan(self) -> Errands:
        errands, self._errands = self._errands, Errands()
        errands.post = [pending for pending in errands.post if pending.is_wanted]
        return errands

    def put_back(self, errands: Errands) -> None:
        self._errands.post[:0] = errands.post
        self._errands.mark += errands.mark
        self._errands.recall += errands.recall
        self._errands.withdraw += errands.withdraw

    def carry_out(self, session: Session, errands: Errands) -> tuple[list[int], list[int]]:
        """Gives the jobs that it posted, and those that it recalled."""
        if errands.post:
            self._member.enrol(session)
        calls.withdraw(session, errands.withdraw)
        calls.pass_marks(session, errands.mark)
        recalled = calls.recall(session, errands.recall)
        return calls.post(session, self._member.owner, [it.order for it in errands.post]), recalled

    def settle(self, errands: Errands, posted: list[int], recalled: list[int]) -> None:
        for pending, job_id in zip(errands.post, posted, strict=True):
            if pending.is_wanted:
                pending.job_id, self._posted[job_id] = job_id, pending
                if self._stopping:
                    self._take_back(job_id)
            else:
                self._errands.withdraw.append(job_id)
        for job_id in recalled:
            if (unbegun := self._posted.pop(job_id, None)) is None:
                continue
            if self._stopping:
                _leave_for_later(unbegun)
            else:
                unbegun.news.put_nowait(None)
        if self._errands:
            self._kick()

    def hear(self, letter: ToCaller) -> None:
        if (pending := self._posted.get(letter.job_id)) is None:
            return
        if isinstance(letter, Logged):
            pending.call.log(letter.line)
            return
        if not isinstance(letter, Ready):
            del self._posted[letter.job_id]
        pending.news.put_nowait(letter)

    async def _answer(self, pending: _Pending) -> Returned | Raised | None:
        while isinstance(news := await pending.news.get(), Ready):
            # A second worker asks if the first was lost before it heard of the mark.
            await pending.call.depart()
            self._errands.mark.append(news.job_id)
            self._kick()
        return news

    def _take_back(self, job_id: int) -> None:
        call = self._posted[job_id].call
        if not getattr(call, "has_left", True):
            # It is at_most_once, and a worker would wait in vain for its mark.
            del self._posted[job_id]
            self._errands.withdraw.append(job_id)
        else:
            self._errands.recall.append(job_id)

    def _is_left_to_us(self, queue: str) -> bool:
        """A worker keeps to its own queues. Any other process does what no worker would."""
        return not self._member.is_worker and not self._member.takers_of(queue)

    def _order(self, state: Function, call: Call) -> Order:
        queue = self.queues[state.function_id]
        # Only the worker that holds a thread which timed out can keep a retry from overlapping it.
        straggling = self._stragglers.pop(call.idempotency_key, None)
        takers = [self._member.owner, *self._member.takers_of(queue)] if straggling else []
        return Order(
            state.function_id,
            call.payload,
            call.idempotency_key,
            call.attempt,
            call.execution_id,
            call.item_index,
            state.timeout,
            state.at_most_once,
            queue,
            straggling if straggling in takers else None,
        )


def _leave_for_later(pending: _Pending) -> None:
    pending.is_wanted = False
    if hasattr(pending.call, "has_left"):
        pending.call.has_left = False  # So the grace period does not wait for it.
