"""One schedule at work: it records the ticks that are due, starts them in turn, and sleeps."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from typing import TypeVar

from latchwork.engine import Engine
from latchwork.journal.database import Session
from latchwork.schedules import arrivals, ticks
from latchwork.schedules.definitions import Schedule
from latchwork.schedules.due import record_due
from latchwork.schedules.retries import Round
from latchwork.schedules.ticks import Tick
from latchwork.schedules.timetable import utc_text
from latchwork.schedules.waiting import first_of
from latchwork_bindings.clock import Clock
from latchwork_circuits.errors import DataError, LatchworkError, Refused

Result = TypeVar("Result")

log = logging.getLogger("latchwork.schedules")

SECONDS_AFTER_AN_ERROR = 5.0


class Runner:
    def __init__(self, engine: Engine, schedule: Schedule, project_dir: Path) -> None:
        self.schedule = schedule
        self._engine = engine
        self._inbox = arrivals.Inbox(schedule, project_dir)
        self._known: dict[str, str] | None = None  # The stamps of the files it has taken.

    async def run(self) -> None:
        clock = self._engine.clock
        while True:
            try:
                next_look = await (
                    self._note_files() if self.schedule.on_file else self._note_due()
                )
                await self._rest(next_look, await self._start_queued())
            except LatchworkError as error:
                log.error("Schedule %s will try again: %s", self.schedule.name, error)
                await clock.sleep_until(clock.now() + SECONDS_AFTER_AN_ERROR)

    async def files_present(self) -> dict[str, str]:
        return await _in_thread(self._engine.clock, self._inbox.stamps)

    async def _note_due(self) -> float:
        now = self._engine.clock.now()
        recorded, next_time = await self._engine.journal.write(
            lambda session: record_due(session, self.schedule, now)
        )
        report(recorded)
        return next_time

    async def _note_files(self) -> float:
        journal, clock, name = self._engine.journal, self._engine.clock, self.schedule.name
        # Read once. What another server takes meanwhile is told apart by its digest, at the commit.
        if self._known is None:
            self._known = await journal.read(lambda session: arrivals.known_stamps(session, name))
        known, now = self._known, clock.now()
        if found := await _in_thread(clock, lambda: self._inbox.complete(known, now)):
            report(await journal.write(lambda s: arrivals.record_arrivals(s, name, found, now)))
            known.update((arrivals.recorded_name(each.file), each.stamp) for each in found)
        return clock.now() + arrivals.SECONDS_BETWEEN_LOOKS

    async def _start_queued(self) -> str | None:
        """Starts all that it may. Gives the execution that the next one has to wait for."""
        engine, schedule = self._engine, self.schedule
        while True:
            tick, blocker = await engine.journal.read(self._turn)
            if tick is None or blocker:
                return blocker
            if schedule.retry:
                async for step in Round(engine, schedule, schedule.retry, tick).run():
                    report([step])
            elif settled := await engine.journal.write(self._starter(tick)):
                engine.nudge()
                report([settled])

    def _turn(self, session: Session) -> tuple[Tick | None, str | None]:
        schedule = self.schedule
        tick = ticks.first_queued(session, schedule.name)
        if tick is None or schedule.overlap == "allow" or schedule.retry:
            return tick, None
        return tick, ticks.still_running(session, schedule.name)

    def _starter(self, tick: Tick) -> Callable[[Session], Tick | None]:
        schedule, time = self.schedule, tick.time.timestamp()

        def settle(outcome: Callable[[Session], Tick], session: Session) -> Tick | None:
            ticks.lock(session, schedule.name)
            if self._turn(session) != (tick, None):
                return None  # Another server was quicker.
            return ticks.settle(session, outcome(session))

        try:
            launch = self._engine.prepare(
                schedule.circuit_id,
                schedule.input(time, tick.subject),
                name=f"{schedule.name} {tick.subject or schedule.local(time)}",
                origin="schedule",
            )
        except (Refused, DataError) as error:
            return partial(settle, partial(self._refuse, tick, str(error)))

        def admit(session: Session) -> Tick:
            execution_id = launch.admit(session)
            if execution_id == launch.id:
                return replace(tick, outcome="started", execution_id=execution_id)
            reason = "An earlier execution has the same key."
            return replace(tick, outcome="joined", reason=reason, execution_id=execution_id)

        return partial(settle, admit)

    def _refuse(self, tick: Tick, reason: str, session: Session) -> Tick:
        if tick.subject is not None:
            arrivals.forget_content(session, self.schedule.name, tick.subject)
            reason += " (Once that is mended, touch the file to have it run.)"
        return replace(tick, outcome="refused", reason=reason)

    async def _rest(self, until: float, blocker: str | None) -> None:
        engine = self._engine
        alarm = asyncio.Event().wait() if until == inf else engine.clock.sleep_until(until)
        await (first_of(alarm, engine.wait(blocker)) if blocker else alarm)


def report(recorded: Iterable[Tick]) -> None:
    """Tells the log. What an outage missed takes one line."""
    missed = []
    for tick in recorded:
        if tick.outcome == "missed":
            missed.append(tick)
        elif tick.outcome != "queued":
            level = logging.WARNING if tick.outcome in ("refused", "gave_up") else logging.INFO
            what = tick.outcome.replace("_", " ")
            if tick.execution_id:
                what += " and started" if tick.outcome == "gave_up" else ""
                what += f" {tick.execution_id}"
            about = f" for {tick.subject}" if tick.subject else ""
            log.log(level, "Schedule %s: %s%s. %s", tick.schedule, what, about, tick.reason or "")
    if missed:
        since = utc_text(missed[0].time.timestamp())
        log.warning("Schedule %s: missed %d, from %s on.", missed[0].schedule, len(missed), since)


async def _in_thread(clock: Clock, work: Callable[[], Result]) -> Result:
    clock.busy += 1
    try:
        return await asyncio.to_thread(work)
    finally:
        clock.busy -= 1
