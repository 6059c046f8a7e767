"""Test your own circuits on the real engine, without the waiting or the outside world."""

import asyncio
import heapq
import itertools
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from latchwork.blocking import run_blocking
from latchwork.engine import NOT_GIVEN, CircuitLike, Engine, Functions, Location
from latchwork.project import Project, Source
from latchwork.records import Execution
from latchwork_bindings.clock import Clock
from latchwork_bindings.facilities import StandIns
from latchwork_bindings.notices.notice import Notice
from latchwork_bindings.webhooks.messages import HttpRequest as Request
from latchwork_bindings.webhooks.messages import Response

__all__ = ["JumpingClock", "Notice", "Request", "Response", "engine", "run"]

# Work passes from task to task in a few turns of the loop, and is in nobody's hands meanwhile.
_QUIET_TURNS = 25
_WHILE_BUSY = 0.001


class JumpingClock(Clock):
    """Runs like the real one, but jumps to the next timer whenever there is nothing else to do."""

    def __init__(self, start: datetime | float | None = None) -> None:
        first = start.timestamp() if isinstance(start, datetime) else start
        self._offset = (time.time() if first is None else first) - time.monotonic()
        self._sleepers: list[tuple[float, int, asyncio.Future[None]]] = []
        self._order = itertools.count()
        self._keeper: asyncio.Task[None] | None = None

    def now(self) -> float:
        return time.monotonic() + self._offset

    async def sleep_until(self, moment: float) -> None:
        if moment <= self.now():
            return
        woken: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._sleepers, (moment, next(self._order), woken))
        if self._keeper is None or self._keeper.done():
            self._keeper = asyncio.create_task(self._keep_time())
        await woken

    async def _keep_time(self) -> None:
        quiet = 0
        while self._sleepers:
            moment, _, woken = self._sleepers[0]
            if woken.done() or moment <= self.now():
                heapq.heappop(self._sleepers)
                if not woken.done():
                    woken.set_result(None)
                quiet = 0
            elif quiet >= _QUIET_TURNS:
                self._offset += moment - self.now()
            else:
                await asyncio.sleep(_WHILE_BUSY if self.busy else 0)
                quiet = 0 if self.busy else quiet + 1


def engine(
    project: Location | None = None,
    *,
    circuits: Mapping[str, Source] | None = None,
    functions: Functions | None = None,
    webhooks: Functions | None = None,
    channels: Functions | None = None,
    settings: Mapping[str, Any] | None = None,
    journal: Location | None = None,
    clock: Clock | None = None,
) -> Engine:
    """An engine on a jumping clock, with its journal in memory.

    `functions` and `circuits` stand in for the project's own, by id. `webhooks` maps an id, or the
    start of a URL, to a function from a `Request` to a JSON body or a `Response`. `channels`
    maps a name to a function that takes a `Notice`.

    A failed `assert` in a stand-in is raised to whoever waits for the execution.
    """
    tested = Project.in_memory(circuits or {}, functions or {}, settings or {})
    for name, function in tested.functions.items():
        tested.functions[name] = replace(function, is_stand_in=True)
    if project is not None:
        real = Project.load(project)
        tested = Project(
            real.directory,
            real.settings if settings is None else tested.settings,
            real.functions | tested.functions,
            circuits,
        )
    tested.stand_ins = StandIns(dict(webhooks or {}), dict(channels or {}))
    return Engine(tested, journal=journal, clock=clock or JumpingClock())


def run(
    circuit: CircuitLike,
    input: object = NOT_GIVEN,
    *,
    project: Location | None = None,
    circuits: Mapping[str, Source] | None = None,
    functions: Functions | None = None,
    webhooks: Functions | None = None,
    channels: Functions | None = None,
    settings: Mapping[str, Any] | None = None,
    clock: Clock | None = None,
) -> Execution:
    """Runs one circuit to its end on such an engine, and blocks meanwhile."""
    tested = engine(
        project,
        circuits=circuits,
        functions=functions,
        webhooks=webhooks,
        channels=channels,
        settings=settings,
        clock=clock,
    )
    return run_blocking(tested, circuit, input)
