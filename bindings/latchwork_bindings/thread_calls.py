"""Calls one target in threads, and keeps track of the calls that were given up.

A thread cannot be stopped. So a call that timed out or was cancelled runs on as a straggler, which
keeps its place under the target's `concurrency` and may still return.
"""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic
from types import CoroutineType
from typing import Any

from latchwork_bindings.calls import Call
from latchwork_bindings.deadlines import Deadline, Expired
from latchwork_bindings.facilities import Facilities
from latchwork_bindings.limits import UNLIMITED, Leave, Limit
from latchwork_bindings.outcomes import timed_out
from latchwork_bindings.threads import Job
from latchwork_circuits.errors import StateError

# Stragglers that hold every place get their timeout once more, but no more than these seconds.
LONGEST_STALL = 30.0
MOST_LATE_RESULTS = 10_000
MOST_LATE_BYTES = 64 << 20


def threads_stuck(subject: str, limit: Limit) -> StateError:
    return StateError(
        "execution_failure",
        "THREADS_STUCK",
        f"The {subject} was not called. Calls that were given up are still running in their "
        f"threads, and hold all of its concurrency ({limit.concurrency}). Retry once they have "
        "ended, or in a new process.",
    )


class ThreadCalls:
    def __init__(
        self,
        kind: str,
        name: str,
        limit: Limit,
        facilities: Facilities,
        finish: Callable[[Any, Call], Awaitable[bytes]] | None = None,
    ) -> None:
        """`finish` is awaited on the loop, for work that gives a coroutine in place of a result."""
        self._gate_name = f"{kind}:{name}"
        self._subject = f"{kind} {name!r}"
        self._limit = limit
        self._is_limited = limit != UNLIMITED
        self._facilities = facilities
        self._busy = facilities.clock.busy
        self._within = facilities.deadlines.within
        self._finish = finish
        self._stragglers = 0
        self._endings: dict[str, asyncio.Event] = {}  # Of the stragglers, by idempotency key.
        self._late_results = LateResults()
        self._at_gate: dict[Deadline, None] = {}
        self._stall_timer: asyncio.TimerHandle | None = None
        self._is_stalled = False

    async def call(
        self, call: Call, timeout: float | None, work: Callable[..., Any], *arguments: Any
    ) -> bytes:
        """Runs `work`, unless an earlier try under the same key turns out to have returned."""
        left = await self._await_straggler(call, timeout) if self._endings else timeout
        if self._late_results and (late := self._late_results.take(call.idempotency_key)):
            return late
        leave = await self._enter_gate() if self._is_limited else None
        try:
            with self._busy:
                await call.depart()
                job = self._facilities.threads.submit(work, *arguments)
                with self._within(left):
                    try:
                        result = await job.outcome
                    except asyncio.CancelledError:
                        place, leave = leave, None
                        self._give_up(job, call, place, timeout)
                        raise
                    if isinstance(result, bytes):
                        return result
                    assert self._finish is not None
                    return await self._finish(result, call)
        except Expired:
            raise timed_out(f"The {self._subject} did not return", timeout) from None
        finally:
            if leave is not None:
                leave()

    async def _await_straggler(self, call: Call, timeout: float | None) -> float | None:
        """Waits until an earlier try has ended, and gives what is left of the timeout."""
        ending = self._endings.get(call.idempotency_key)
        if ending is None:
            return timeout
        began = monotonic()
        try:
            with self._busy, self._within(timeout):
                await ending.wait()
        except Expired:
            subject = f"An earlier try at the {self._subject} still runs, and did not end"
            raise timed_out(subject, timeout, sent=False) from None
        return None if timeout is None else max(timeout - (monotonic() - began), 0)

    async def _enter_gate(self) -> Leave:
        if not self._is_stalled:
            try:
                with Deadline(self._at_gate, 0):
                    return await self._facilities.limits.gate(self._gate_name, self._limit).enter()
            except Expired:
                pass
        raise threads_stuck(self._subject, self._limit)

    def _give_up(self, job: Job, call: Call, leave: Leave | None, timeout: float | None) -> None:
        key = call.idempotency_key
        ending = self._endings[key] = asyncio.Event()
        self._stragglers += 1
        if self._stragglers == self._limit.concurrency:
            patience = min(timeout or LONGEST_STALL, LONGEST_STALL)
            self._stall_timer = asyncio.get_running_loop().call_later(patience, self._stall)

        def on_end() -> None:
            self._stragglers -= 1
            if self._endings.get(key) is ending:
                del self._endings[key]
            if self._stall_timer is not None:
                self._stall_timer.cancel()
            self._is_stalled = False
            if isinstance(job.result, CoroutineType):
                job.result.close()
            result = job.result if isinstance(job.result, bytes) else None
            if result is not None:
                self._late_results.keep(key, result)
            ending.set()
            if leave is not None:
                leave()
            call.ended_late(result)

        call.outlives_its_task()
        if job.ended:  # Its result and the cancellation came in the same turn of the loop.
            on_end()
        else:
            job.on_end = on_end

    def _stall(self) -> None:
        self._is_stalled = True
        for waiting in self._at_gate:
            waiting.strike()


class LateResults:
    """What stragglers returned, by idempotency key. The oldest make room for new ones."""

    def __init__(self) -> None:
        self._results: dict[str, bytes] = {}
        self._size = 0

    def __len__(self) -> int:
        return len(self._results)

    def keep(self, key: str, result: bytes) -> None:
        self.take(key)
        while self._results and (
            len(self._results) >= MOST_LATE_RESULTS or self._size + len(result) > MOST_LATE_BYTES
        ):
            self.take(next(iter(self._results)))
        self._results[key] = result
        self._size += len(result)

    def take(self, key: str) -> bytes | None:
        """It is given only once, so a result that `fail_when` rejects leads to a new call."""
        result = self._results.pop(key, None)
        self._size -= len(result or b"")
        return result
