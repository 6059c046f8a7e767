"""The worker's end of a queued call: it fetches its share of calls, makes them, and answers."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

from latchwork.cluster import calls, shares
from latchwork.cluster.calls import Order
from latchwork.cluster.inbox import Logged, Marked, Raised, Ready, Returned, ToCaller, ToWorker
from latchwork.cluster.jobs import EXECUTIONS, private_queue
from latchwork.cluster.membership import Membership
from latchwork.journal.database import Session
from latchwork_bindings.calls import Call, OutcomeLost
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Scope
from latchwork_circuits.templates import FixedScope

CallHere: TypeAlias = Callable[[str, Call, float | None], Awaitable[bytes]]
_Fetched: TypeAlias = tuple[int, int, Order]  # The job, this worker's number, and what to do.


class _Taken:
    """A call that came as a job, as a binding sees it."""

    task: asyncio.Task[None]

    def __init__(self, fetched: _Fetched, tell: Callable[[int, ToCaller], None]) -> None:
        self.job_id, self.worker_id, self.order = fetched
        self.payload, self.idempotency_key = self.order.payload, self.order.idempotency_key
        self.attempt, self.item_index = self.order.attempt, self.order.item_index
        self.execution_id = self.order.execution_id
        self.scope: Scope = FixedScope({})  # Only webhooks read it.
        self.at_most_once, self.is_repeat = self.order.at_most_once, False
        self.marked = asyncio.Event()
        self.has_asked = False  # For its mark.
        self.has_left = False
        self._tell = tell
        self._loop = asyncio.get_running_loop()

    async def depart(self) -> None:
        if self.order.at_most_once and not self.has_left:
            self.has_asked = True
            self._tell(self.worker_id, Ready(self.job_id))
            await self.marked.wait()
        self.has_left = True

    def outlives_its_task(self) -> None:
        """The caller has been told of the timeout."""

    def ended_late(self, result: bytes | None) -> None:
        """Its result is no longer wanted."""

    def log(self, message: str) -> None:
        with suppress(RuntimeError):  # A thread that was given up can outlive the loop.
            self._loop.call_soon_threadsafe(
                self._tell, self.worker_id, Logged(self.job_id, message)
            )


@dataclass(slots=True)
class Chores:
    """What one transaction does for the worker in this process."""

    reports: list[tuple[int, ToCaller]] = field(default_factory=list)
    given_back: list[tuple[int, int]] = field(default_factory=list)
    running: Counter[str] | None = None  # By queue. None if it is not to fetch.

    def __bool__(self) -> bool:
        return bool(self.reports or self.given_back) or self.running is not None


class Taker:
    def __init__(self, member: Membership, call_here: CallHere, kick: Callable[[], None]) -> None:
        self.concurrency = 1  # For each function.
        self._member = member
        self._call_here = call_here
        self._kick = kick
        self._chores = Chores()
        self._taken: dict[int, _Taken] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._shares = shares.Shares()

    def calls_in_flight(self) -> list[asyncio.Task[None]]:
        return [call.task for call in self._taken.values()]

    def review(self, worker_id: int) -> None:
        """What it took before it was thought dead has gone to others."""
        for call in [it for it in self._taken.values() if it.worker_id < worker_id]:
            self._drop(call.job_id)

    def stop(self) -> None:
        """A call that has asked for its mark goes on: unsent but marked, it could end in doubt."""
        for call in [it for it in self._taken.values() if not (it.has_left or it.has_asked)]:
            self._drop(call.job_id)
            self._give_back(call)

    async def close(self) -> None:
        for call in list(self._taken.values()):
            self._drop(call.job_id)
            if not call.has_left:
                self._give_back(call)
        if self._tasks:  # Code that swallows its cancellation is not waited for.
            await asyncio.wait(self._tasks, timeout=1)

    def plan(self) -> Chores:
        chores, self._chores = self._chores, Chores()
        if self._queues():
            chores.running = Counter(call.order.queue for call in self._taken.values())
        return chores

    def put_back(self, chores: Chores) -> None:
        self._chores.reports[:0] = chores.reports
        self._chores.given_back += chores.given_back

    def carry_out(self, session: Session, chores: Chores) -> tuple[list[_Fetched], bool]:
        """Gives the calls that it fetched, and whether it left some that it has room for."""
        calls.report(session, chores.reports)
        calls.give_back(session, chores.given_back)
        if chores.running is None:
            return [], False
        member, private = self._member, private_queue(self._member.owner)
        wanted, left_some = {}, False
        for queue, line in shares.lines(session, [private, *self._queues()]).items():
            mine, takers = chores.running[queue], len(member.takers_of(queue)) + 1
            room = min(line.waiting, self.concurrency - mine)
            due = self._shares.due(queue, line, mine=mine, begun=line.begun, takers=takers)
            left_some |= due < room
            if min(due, room) > 0:
                wanted[queue] = min(due, room)
        if not wanted:
            return [], left_some
        worker_id = member.enrol(session)
        fetched = [
            (job_id, worker_id, order)
            for queue, most in wanted.items()
            for job_id, order in calls.take(session, queue, worker_id, most)
        ]
        return fetched, left_some or len(fetched) < sum(wanted.values())

    def begin(self, fetched: list[_Fetched]) -> None:
        for each in fetched:
            call = _Taken(each, self._tell)
            self._drop(call.job_id)
            if not self._queues():
                self._give_back(call)
                continue
            call.task = asyncio.create_task(self._make(call))
            self._taken[call.job_id] = call
            self._tasks.add(call.task)
            call.task.add_done_callback(self._tasks.discard)

    def hear(self, letter: ToWorker) -> None:
        if not isinstance(letter, Marked):
            self._drop(letter.job_id)
        elif (call := self._taken.get(letter.job_id)) is not None:
            call.marked.set()

    async def _make(self, call: _Taken) -> None:
        order, job_id, owner = call.order, call.job_id, self._member.owner
        answer: ToCaller
        try:
            answer = Returned(job_id, await self._call_here(order.function_id, call, order.timeout))
        except StateError as error:
            answer = Raised.of(job_id, error, owner)
        except asyncio.CancelledError:
            cause = "the function cancelled its own task"
            answer = Raised.of(job_id, OutcomeLost("execution_failure", "CancelledError", cause))
        except Exception as fault:  # Its caller must not wait for ever.
            cause = f"Its worker could not make the call: {fault}"
            answer = Raised.of(job_id, OutcomeLost("execution_failure", "WORKER_DIED", cause))
        if self._taken.get(job_id) is not call:
            return
        del self._taken[job_id]
        if self._queues() or isinstance(answer, Returned):
            # Behind the lines that it logged, which are on their way by the same road.
            asyncio.get_running_loop().call_soon(self._tell, call.worker_id, answer)
        elif not order.at_most_once:
            # The signal that stops this worker may be what made the call fail.
            self._give_back(call)

    def _give_back(self, call: _Taken) -> None:
        self._chores.given_back.append((call.worker_id, call.job_id))
        self._kick()

    def _tell(self, worker_id: int, letter: ToCaller) -> None:
        self._chores.reports.append((worker_id, letter))
        self._kick()

    def _drop(self, job_id: int) -> None:
        if (call := self._taken.pop(job_id, None)) is not None:
            call.task.cancel()
            self._kick()  # It has room for another.

    def _queues(self) -> list[str]:
        return [queue for queue in self._member.queues if queue != EXECUTIONS]
