"""Timeouts that meet a crash or an abort, after which nothing else would wake the execution."""

import asyncio

from latchwork.journal import waits
from latchwork_bindings.clock import Clock
from tests.engine.desk import ACT, batch, over


class HandClock(Clock):
    """It stands still until it is moved."""

    def __init__(self):
        self._now, self._moved = 1_800_000_000.0, asyncio.Event()

    def now(self):
        return self._now

    async def sleep_until(self, moment):
        while moment > self._now:
            await self._moved.wait()

    def move(self, seconds):
        moved, self._moved, self._now = self._moved, asyncio.Event(), self._now + seconds
        moved.set()


async def test_a_wait_times_out_although_a_dead_process_had_closed_it(desk, journal):
    main, clock = {"Hear": {"type": "wait", "event": "bank", "timeout": 60}}, HandClock()
    async with desk.engine(journal, main, clock=clock) as engine:
        started = await engine.start("main")
        while not (open_waits := await engine.waits(started.id)):
            await asyncio.sleep(0.01)
        await engine.journal.write(lambda session: waits.close(session, open_waits[0].id))
        clock.move(61)
        assert (await engine.wait(started.id)).error["error_type"] == "timeout_error"


async def test_an_abort_ends_when_a_timeout_stops_the_last_call_in_its_grace(desk, journal):
    desk.hold("a")
    main, clock = {"B": batch({"type": "circuit", "circuit_id": "sub", "timeout": 5})}, HandClock()
    async with desk.engine(journal, main, clock=clock, sub={"Act": ACT}) as engine:
        started = await engine.start("main", over("ab"))
        await desk.begun("a")
        aborting = asyncio.create_task(engine.abort(started.id, grace=60))
        while engine.runtime.runs[started.id].row.halt != "abort":
            await asyncio.sleep(0.01)
        clock.move(6)
        assert ((await aborting).status, desk.calls) == ("aborted", ["a"])
