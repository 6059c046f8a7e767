"""The gates at which this process's calls wait for their share of a limit."""

import asyncio
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from time import monotonic

from latchwork.cluster.limits import allowances
from latchwork.cluster.limits.allowances import Allowance, Request
from latchwork.cluster.membership import Membership
from latchwork.cluster.step_loop import StepLoop
from latchwork.errors import JournalError
from latchwork_bindings.limits import UNLIMITED, Gate, Leave, Limit, Rate
from latchwork_bindings.thread_calls import threads_stuck

_OLDEST_VIEW = 0.5  # Of the pauses. A process that is at work reads them more often anyway.
_LONGEST_LATENCY = 0.5  # Anything longer was an outage, and says nothing of the next request.


class SharedLimits:
    def __init__(self, member: Membership, of_queued: Mapping[str, Limit]) -> None:
        self._member = member
        self._gates: dict[tuple[str, Limit], LimitedGate] = {}
        self._queued_rates = {f"function:{k}": it.rate for k, it in of_queued.items() if it.rate}

    def gate(self, target: str, limit: Limit) -> Gate:
        if limit == UNLIMITED:
            return OpenGate(self._member, target)
        return self.limited_gate(target, limit)

    def limited_gate(self, target: str, limit: Limit) -> "LimitedGate":
        if (rate := self._queued_rates.get(target)) is not None:
            limit = Limit(Rate(rate.calls, rate.seconds + _time_for_go(rate)), limit.concurrency)
        if (target, limit) not in self._gates:
            self._gates[target, limit] = LimitedGate(self._member, target, limit)
        return self._gates[target, limit]

    async def start_again_if_late(self, function_id: str, given_at: float) -> None:
        """A queued call that waited too long for its `Go` could crowd those that start after it."""
        rate = self._queued_rates.get(target := f"function:{function_id}")
        if rate is not None and monotonic() - given_at > _time_for_go(rate):
            leave = await self.gate(target, Limit(rate)).enter()
            leave()

    def look_for_places(self) -> None:
        for gate in self._gates.values():
            gate.ask_if_waiting()

    async def close(self) -> None:
        for gate in list(self._gates.values()):
            await gate.close()


def _time_for_go(rate: Rate) -> float:
    """How long a queued call may take from its start to its `Go`. Its rate leaves room for that."""
    return max(0.1, rate.seconds / 200)


class OpenGate:
    """Only a pause closes it, so passing costs no transaction."""

    def __init__(self, member: Membership, target: str) -> None:
        self._member = member
        self._clock = member.clock
        self._target = target

    async def enter(self) -> Leave:
        await self._member.look(unless_within=_OLDEST_VIEW)
        while self._is_paused():
            await self._clock.sleep_until(self._member.pauses[self._target])
        return lambda: None

    async def pause(self, seconds: float) -> None:
        member, target = self._member, self._target
        member.pauses[target] = max(member.pauses.get(target, 0), self._clock.now() + seconds)
        record = partial(allowances.pause, member=member, target=target, seconds=seconds)
        with suppress(JournalError):  # The others will get a 429 of their own.
            await member.journal.write(record)

    def _is_paused(self) -> bool:
        return self._member.pauses.get(self._target, 0) > self._clock.now()


class LimitedGate(OpenGate):
    """First come, first served. All who wait in this process share one request."""

    def __init__(self, member: Membership, target: str, limit: Limit) -> None:
        super().__init__(member, target)
        self._limit = limit
        self._line: OrderedDict[asyncio.Future[None], None] = OrderedDict()
        self._inside = 0
        self.stuck: set[object] = set()  # The calls inside whose threads were given up long ago.
        self._least_slack = self._slack = allowances.least_slack(limit.rate) if limit.rate else 0
        self._steps = StepLoop(self._ask, member.clock)
        self._timer: asyncio.Task[None] | None = None  # Lets in those who have a start.
        self._promised = 0
        self._latency = 0.05

    async def enter(self) -> Leave:
        turn = asyncio.get_running_loop().create_future()
        self._line[turn] = None
        if self._timer is None:
            self._steps.kick()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and turn.exception() is None:
                self._leave()
            self._line.pop(turn, None)
            if not self._line and self._timer is not None:
                self._timer.cancel()
            raise
        return self._leave

    def stick(self, call: object) -> None:
        self.stuck.add(call)
        self._steps.kick()

    def ask_if_waiting(self) -> None:
        if self._line:
            self._steps.kick()

    async def close(self) -> None:
        await self._steps.stop()
        if self._timer is not None:
            self._timer.cancel()
            await asyncio.wait([self._timer])

    def _leave(self) -> None:
        self._inside -= 1
        if self._limit.concurrency is not None:
            self._steps.kick()

    async def _ask(self) -> float | None:
        waiting = 0 if self._timer else len(self._line)
        if not waiting and self._limit.concurrency is None:
            return None
        held = self._inside + self._promised
        lead, began = max(0, 2 * self._latency - self._slack), monotonic()
        request = Request(
            self._member,
            self._target,
            self._limit,
            held,
            len(self.stuck),
            waiting,
            self._slack,
            lead,
        )
        allowance = await self._member.journal.write(request)
        self._latency = min(monotonic() - began, _LONGEST_LATENCY)
        if not waiting:
            return None
        if allowance.is_stuck:
            self._turn_all_away()
        elif allowance.starts and self._limit.rate is None:
            if not all(self._let_one_in() for _ in allowance.starts):
                self._steps.kick()  # To give back the places that nobody took.
        elif allowance.starts or allowance.not_before is not None:
            self._promised = len(allowance.starts)
            self._timer = asyncio.create_task(self._keep_to(allowance))
            self._timer.add_done_callback(self._ask_anew)
        return allowances.ASK_AGAIN if self._line and self._timer is None else None

    async def _keep_to(self, allowance: Allowance) -> None:
        slack, missed = self._slack, False
        if allowance.not_before is not None and self._line:
            await self._clock.sleep_until(allowance.not_before)
        for start in allowance.starts:
            if not self._line:
                return
            await self._clock.sleep_until(start)
            self._promised -= 1
            if self._clock.now() > start + slack:
                missed = True  # Made now, it could crowd those that other processes were given.
            else:
                self._let_one_in()
        # A process that is often late takes more slack, and leaves a gap to match.
        self._slack = slack * 2 if missed else max(self._least_slack, slack * 0.8)

    def _ask_anew(self, _: object) -> None:
        self._timer, self._promised = None, 0
        self._steps.kick()

    def _turn_all_away(self) -> None:
        kind, _, name = self._target.partition(":")
        for turn in self._line:
            if not turn.cancelled():
                turn.set_exception(threads_stuck(f"{kind} {name!r}", self._limit))
        self._line.clear()

    def _let_one_in(self) -> bool:
        while self._line and not self._is_paused():
            turn = next(iter(self._line))
            del self._line[turn]
            if not turn.cancelled():
                self._inside += 1
                turn.set_result(None)
                return True
        return False
