"""Gives calls their asyncio tasks.

A task costs more than all the rest of a call that never waits, such as a lookup or a calculation.
So after a group of calls of which none waited, the next group is made in one task, one by one. As
soon as one of them waits, or leaves a mark on the task, the rest get tasks of their own. Calls that
overlap thus never share a task, and none sees the context variables of another.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Mapping
from contextvars import copy_context
from operator import attrgetter
from typing import Any

from latchwork.machine.requests import Request
from latchwork.runtime.attempts import Attempt

_request_of = attrgetter("request")


class CallTasks:
    def __init__(
        self,
        make: Callable[[Attempt], Coroutine[Any, Any, None]],
        wanted: Mapping[Request, Attempt],
    ) -> None:
        """A request leaves `wanted` when its call has ended or was cancelled."""
        self._make = make
        self._wanted = wanted
        self._loop = asyncio.get_running_loop()
        self._may_share = False

    def start(self, attempts: list[Attempt]) -> None:
        waiting, shared = deque(attempts), None
        if self._may_share:
            shared = self._loop.create_task(self._make_in_turn(waiting))
        else:
            self._give_tasks(waiting)
        self._loop.call_soon(self._review, attempts, waiting, shared)

    def _give_tasks(self, waiting: deque[Attempt]) -> None:
        create_task, make = self._loop.create_task, self._make
        for attempt in waiting:
            if attempt.request in self._wanted:
                attempt.task = create_task(make(attempt))
        waiting.clear()

    async def _make_in_turn(self, waiting: deque[Attempt]) -> None:
        task, make, wanted = asyncio.current_task(), self._make, self._wanted
        assert task is not None
        given = copy_context()
        given_values = [*map(id, given.values())]
        while waiting:
            if (attempt := waiting.popleft()).request not in wanted:
                continue
            attempt.task = task
            await make(attempt)
            left = copy_context()
            if task.cancelling() or (left and [*map(id, left.values())] != given_values):
                given.run(self._give_tasks, waiting)

    def _review(
        self, attempts: list[Attempt], waiting: deque[Attempt], shared: asyncio.Task[None] | None
    ) -> None:
        """It runs straight after the first step of the tasks, so a call that is left has waited."""
        self._may_share = self._wanted.keys().isdisjoint(map(_request_of, attempts))
        # A task that has ended before its calls was stopped from outside, as at Ctrl-C.
        if shared is not None and not shared.done():
            self._give_tasks(waiting)
