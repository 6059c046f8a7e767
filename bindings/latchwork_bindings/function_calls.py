"""Calls one function: on the event loop, in a thread, or in a worker process."""

import asyncio
from time import monotonic

from latchwork_bindings.calls import Call
from latchwork_bindings.deadlines import Expired
from latchwork_bindings.facilities import Facilities as Facilities
from latchwork_bindings.functions import Context, Registered
from latchwork_bindings.limits import UNLIMITED, Leave, Limit
from latchwork_bindings.outcomes import call_blocking, failure_from, result_text, timed_out
from latchwork_bindings.threads import Job


def context_of(call: Call) -> Context:
    return Context(call.idempotency_key, call.attempt, call.execution_id, call.item_index, call.log)


class FunctionCaller:
    def __init__(self, function: Registered, limit: Limit, facilities: Facilities) -> None:
        self.function = function
        self.signature = function.signature
        self.limit = limit
        self.is_limited = limit != UNLIMITED
        self.facilities = facilities
        self.clock = facilities.clock
        self.within = facilities.deadlines.within
        self.lateness = f"The function {function.id!r} did not return"

    async def call(self, call: Call, timeout: float | None) -> bytes:
        raise NotImplementedError

    async def aclose(self) -> None:
        """Frees what is kept between calls."""

    async def enter_gate(self) -> Leave:
        return await self.facilities.limits.gate(f"function:{self.function.id}", self.limit).enter()


class AsyncCaller(FunctionCaller):
    async def call(self, call: Call, timeout: float | None) -> bytes:
        leave = await self.enter_gate() if self.is_limited else None
        self.clock.busy += 1
        try:
            await call.depart()
            signature, payload = self.signature, call.payload
            context = context_of(call) if signature.wants_context else None
            with self.within(timeout) as deadline:
                try:
                    result = await signature.apply(signature.read(payload), context)
                except BaseException as error:
                    if deadline.interrupted_by(error):
                        raise
                    raise failure_from(error, self.function.target) from None
        except Expired:
            raise timed_out(self.lateness, timeout) from None
        finally:
            self.clock.busy -= 1
            if leave is not None:
                leave()
        return result_text(result)


class BlockingCaller(FunctionCaller):
    """A thread cannot be stopped, so a call that is given up keeps its place until it returns."""

    def __init__(self, function: Registered, limit: Limit, facilities: Facilities) -> None:
        super().__init__(function, limit, facilities)
        self._stragglers: dict[str, asyncio.Event] = {}  # By idempotency key.

    async def call(self, call: Call, timeout: float | None) -> bytes:
        left = await self._outlast_straggler(call, timeout) if self._stragglers else timeout
        leave = await self.enter_gate() if self.is_limited else None
        job = None
        self.clock.busy += 1
        try:
            await call.depart()
            context = context_of(call) if self.signature.wants_context else None
            job = self.facilities.threads.submit(
                call_blocking, self.function, call.payload, context
            )
            with self.within(left) as deadline:
                result = await job.outcome
                if isinstance(result, bytes):
                    return result
                try:
                    result = await result
                except BaseException as error:
                    if deadline.interrupted_by(error):
                        raise
                    raise failure_from(error, self.function.target) from None
            return result_text(result)
        except Expired:
            raise timed_out(self.lateness, timeout) from None
        finally:
            self.clock.busy -= 1
            if job is not None and not job.ended:
                self._give_up(job, call.idempotency_key, leave)
            elif leave is not None:
                leave()

    def _give_up(self, job: Job, key: str, leave: Leave | None) -> None:
        returned = self._stragglers[key] = asyncio.Event()

        def on_end() -> None:
            if self._stragglers.get(key) is returned:
                del self._stragglers[key]
            returned.set()
            if leave is not None:
                leave()

        job.on_end = on_end

    async def _outlast_straggler(self, call: Call, timeout: float | None) -> float | None:
        """Waits until an earlier attempt has returned, and gives what is left of the timeout."""
        returned = self._stragglers.get(call.idempotency_key)
        if returned is None:
            return timeout
        began = monotonic()
        self.clock.busy += 1
        try:
            with self.within(timeout):
                await returned.wait()
        except Expired:
            subject = f"An earlier attempt at {self.function.id!r} still runs, and did not make way"
            raise timed_out(subject, timeout, sent=False) from None
        finally:
            self.clock.busy -= 1
        return None if timeout is None else max(timeout - (monotonic() - began), 0)
