"""Drives one execution: commits what its machine changed, and only then does what it asked."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from latchwork.journal import frames
from latchwork.journal.commits import Commit, Receipt
from latchwork.journal.database import Row
from latchwork.journal.executions import ExecutionRow
from latchwork.journal.journal import Journal
from latchwork.machine.core import Effects, Machine
from latchwork.machine.frames import PathFrame
from latchwork.machine.requests import Collect, Invoke, Pause, Read, Request, Timer
from latchwork.runtime import launches
from latchwork.runtime.attempts import Attempt, cancelled_itself
from latchwork.runtime.collecting import collect
from latchwork_bindings.clock import Clock
from latchwork_bindings.outside import Outside

# An execution with nothing to do leaves memory, unless it would be back within this many seconds
# and one more for each frame that would have to be read again.
_STAYS_FOR = 2.0


@dataclass(frozen=True, slots=True)
class Services:
    journal: Journal
    outside: Outside
    clock: Clock
    others_due: Callable[[], None]


class Run:
    def __init__(self, row: ExecutionRow, machine: Machine, services: Services) -> None:
        assert row.token is not None
        self.row = row
        self.token = row.token
        self.machine = machine
        self.stopping = False
        self._services = services
        self._clock = services.clock
        self._loop = asyncio.get_running_loop()
        self._tasks: dict[Request, asyncio.Task[None]] = {}
        self._attempts: dict[Request, Attempt] = {}
        self._stirred = asyncio.Event()
        self._abort_wanted = bool(row.aborting)
        self._leaving = False
        self._lost = False
        self._fault: Exception | None = None
        # These wait for the next commit.
        self._log_lines: deque[tuple[Any, ...]] = deque()
        self._marks: dict[Invoke, asyncio.Future[Row | None]] = {}
        self._dropped_entries: list[str] = []
        self._entries: list[Row] = []
        self._entries_saved: asyncio.Future[None] | None = None

    async def drive(self) -> bool:
        """Until the execution ends, must wait, or is let go. False if another process took it."""
        clock = self._clock
        clock.busy += 1
        try:
            while self.row.token is not None:
                self._stirred.clear()
                if self._fault is not None:
                    raise self._fault
                if self._lost or not await self._commit():
                    return False
                if self.row.token is not None and not self._stirred.is_set():
                    clock.busy -= 1
                    try:
                        await self._stirred.wait()
                    finally:
                        clock.busy += 1
            return True
        finally:
            clock.busy -= 1
            self.stopping = self._lost = True
            self._cancel(list(self._tasks))

    def abort(self) -> None:
        self._abort_wanted = self.stopping = True
        self._stirred.set()

    def lose(self) -> None:
        self._lost = self.stopping = True
        self._stirred.set()

    def leave(self) -> None:
        """Commits what has come in, cancels the rest, and lets the execution go."""
        self._leaving = self.stopping = True
        self._stirred.set()

    def calls_in_flight(self) -> list[asyncio.Task[None]]:
        return [self._tasks[request] for request, it in self._attempts.items() if it.has_left]

    def log(self, frame: PathFrame, attempt: int, message: str) -> None:
        if self._lost:
            return
        now = self._clock.now()
        place = (frame.address, frame.circuit, frame.state)
        self._log_lines.append((now, *place, "log", attempt, frame.item, (message,)))
        with suppress(RuntimeError):  # A thread that was given up can outlive the loop.
            self._loop.call_soon_threadsafe(self._stirred.set)

    def mark(self, request: Invoke) -> Awaitable[Row | None]:
        marked = self._marks[request] = self._loop.create_future()
        self._stirred.set()
        return marked

    def drop_entries(self, batch: str) -> None:
        self._dropped_entries.append(batch)
        if self._entries:
            self._entries = [row for row in self._entries if not row[1].startswith(batch)]

    def add_entries(self, rows: Sequence[Row]) -> asyncio.Future[None]:
        self._entries += rows
        self._entries_saved = self._entries_saved or self._loop.create_future()
        self._stirred.set()
        return self._entries_saved

    async def _commit(self) -> bool:
        machine, now = self.machine, self._clock.now()
        self._take_log_lines()
        if self._abort_wanted:
            self.row.aborting = 1
            machine.abort(now)
        effects = machine.take_effects(now)
        self._cancel(list(self._tasks) if self._leaving else effects.withdrawn)
        marks = {request: it for request, it in self._marks.items() if request in self._tasks}
        entries_saved, self._entries_saved, self._marks = self._entries_saved, None, {}
        commit = self._commit_of(effects, list(marks), now)
        receipt = await self._services.journal.write(commit)
        if receipt is None:
            return False
        if receipt.others_due or (receipt.aborting and self.row.token is None):
            self._services.others_due()
        if entries_saved is not None:
            entries_saved.set_result(None)
        if receipt.aborting:
            self.abort()
        else:
            self._carry_out(effects, commit, receipt, marks)
        return True

    def _commit_of(self, effects: Effects, to_mark: list[Invoke], now: float) -> Commit:
        machine, row = self.machine, self.row
        for batch in effects.abandoned:
            self.drop_entries(batch)
        dropped, entries = self._dropped_entries, self._entries
        self._dropped_entries, self._entries = [], []
        tally, status = machine.tally, row.status
        row.total, row.succeeded = tally.total, tally.succeeded
        row.failed, row.reverted = tally.failed, tally.reverted
        row.history_length += len(effects.history)
        row.backgrounds += len(effects.backgrounds)
        self._set_status(now)
        return Commit(
            row=row,
            token=self.token,
            status_changed=row.status != status,
            frames=frames.to_rows(row.chain, effects.frames.values()),
            large_values=machine.packer.take_unsaved(),
            history=effects.history,
            dropped_entries=dropped,
            entries=entries,
            settled=effects.settled,
            to_mark=[request.frame.idempotency_key for request in to_mark],
            backgrounds=[launches.background(row, batch, now) for batch in effects.backgrounds],
            reads=[request for request in effects.requests if isinstance(request, Read)],
            now=now,
        )

    def _set_status(self, now: float) -> None:
        machine, row = self.machine, self.row
        if (ending := machine.ending) is not None:
            assert ending.status != "reverted"
            row.status, row.output, row.error = ending.status, ending.output, ending.error
            row.ended_at, row.token = now, None
            return
        wake_at = machine.idle_until()
        row.status = "running" if wake_at is None else "waiting"
        far_off = wake_at is not None and wake_at > now + _STAYS_FOR + len(machine.frames)
        if far_off or self._leaving:
            row.token, row.wake_at = None, wake_at or now
            self._cancel(list(self._tasks))

    def _carry_out(
        self,
        effects: Effects,
        commit: Commit,
        receipt: Receipt,
        marks: dict[Invoke, asyncio.Future[Row | None]],
    ) -> None:
        for (call, marked), key in zip(marks.items(), commit.to_mark, strict=True):
            if not marked.cancelled():
                call.sent = receipt.marks[key] is None
                marked.set_result(receipt.marks[key])
        if self.stopping or self.row.token is None:
            return
        for read, answer in zip(commit.reads, receipt.answers, strict=True):
            self._answer(read, answer)
        tasks, create_task = self._tasks, self._loop.create_task
        for request in effects.requests:
            if not self.machine.is_open(request):
                continue
            if isinstance(request, Invoke):
                tasks[request] = create_task(self._call(request))
            elif isinstance(request, Timer):
                tasks[request] = create_task(self._sleep(request))
            elif isinstance(request, Collect):
                tasks[request] = create_task(self._collect(request))
            elif isinstance(request, Pause):
                self._answer(request, None)

    async def _call(self, request: Invoke) -> None:
        attempt = self._attempts[request] = Attempt(self, request.frame, request.payload, request)
        try:
            answer = await attempt.make(self._services.outside)
            # The signal that stops this process also reaches any program that a function runs. Such
            # a failure is not the item's, so the call is left in flight, for the resume to repeat.
            if not self.stopping or isinstance(answer, bytes) or request.state.type == "webhook":
                self._answer(request, answer)
        except asyncio.CancelledError:
            if request not in self._tasks:
                raise
            self._answer(request, cancelled_itself())
        except Exception as fault:
            self._break_down(fault)

    async def _sleep(self, timer: Timer) -> None:
        await self._clock.sleep_until(timer.until)
        self._answer(timer, None)

    async def _collect(self, request: Collect) -> None:
        services = self._services
        try:
            total = await collect(self, request, services.outside, services.journal, self._clock)
        except Exception as fault:
            self._break_down(fault)
        else:
            self._answer(request, total)

    def _answer(self, request: Request, value: Any) -> None:
        self._tasks.pop(request, None)
        self._attempts.pop(request, None)
        if self._log_lines:
            self._take_log_lines()
        try:
            self.machine.answer(request, value, self._clock.now())
        except Exception as fault:
            self._break_down(fault)
        self._stirred.set()

    def _break_down(self, fault: Exception) -> None:
        """What is in memory can no longer be trusted, so none of it is committed."""
        self._fault = self._fault or fault
        self.stopping = True
        self._stirred.set()

    def _take_log_lines(self) -> None:
        while self._log_lines:
            self.machine.effects.history.append(self._log_lines.popleft())

    def _cancel(self, requests: Sequence[Request]) -> None:
        for request in requests:
            self._attempts.pop(request, None)
            if (task := self._tasks.pop(request, None)) is not None:
                task.cancel()
