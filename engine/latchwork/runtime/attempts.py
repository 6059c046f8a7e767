"""One attempt at a function, webhook or source, as a binding sees it."""

import asyncio
from collections.abc import Awaitable
from typing import Protocol

from latchwork.journal.database import Row
from latchwork.machine.call_states import NotSent, outcome_unknown
from latchwork.machine.core import Machine
from latchwork.machine.frames import PathFrame
from latchwork.machine.requests import Invoke
from latchwork.machine.scope import FrameScope
from latchwork_bindings.calls import OutcomeLost
from latchwork_bindings.outside import Outside
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Scope


class Host(Protocol):
    """The run that an attempt belongs to."""

    machine: Machine
    stopping: bool

    def log(self, frame: PathFrame, attempt: int, message: str) -> None: ...

    def mark(self, request: Invoke) -> Awaitable[Row | None]: ...


class Attempt:
    __slots__ = ("_frame", "_host", "_request", "attempt", "has_left", "payload")

    def __init__(
        self, host: Host, frame: PathFrame, payload: bytes, request: Invoke | None = None
    ) -> None:
        self._host = host
        self._frame = frame
        self._request = request
        self.payload = payload
        self.attempt = frame.attempt
        self.has_left = False

    @property
    def idempotency_key(self) -> str:
        return self._frame.idempotency_key

    @property
    def execution_id(self) -> str:
        return self._host.machine.setting.id

    @property
    def item_index(self) -> int | None:
        return None if self._frame.item is None else self._frame.item.index

    @property
    def scope(self) -> Scope:
        return FrameScope(self._host.machine, self._frame)

    @property
    def at_most_once(self) -> bool:
        return self._request is not None and self._request.state.at_most_once

    @property
    def is_repeat(self) -> bool:
        return False

    async def depart(self) -> None:
        if self.has_left or (self._request is not None and self._request.sent):
            return
        if self._host.stopping:
            await _hold_back()
        self.has_left = True
        if self.at_most_once:
            await self._mark()

    def outlives_its_task(self) -> None:
        pass

    def ended_late(self, result: bytes | None) -> None:
        pass

    def log(self, message: str) -> None:
        self._host.log(self._frame, self.attempt, message)

    async def make(self, outside: Outside) -> bytes | StateError | NotSent:
        request = self._request
        assert request is not None
        try:
            return await outside.call(request.state, self)
        except _AlreadyReturned as earlier:
            return self._host.machine.packer.text(earlier.result)
        except StateError as error:
            return NotSent(error) if request.state.at_most_once and not request.sent else error

    async def _mark(self) -> None:
        assert self._request is not None
        earlier = await self._host.mark(self._request)
        if earlier is None:
            return
        if earlier[0] is None:
            raise outcome_unknown("it was sent before, and no result was recorded")
        raise _AlreadyReturned(earlier[0])


def cancelled_itself() -> StateError:
    return OutcomeLost("execution_failure", "CancelledError", "the function cancelled its own task")


class _AlreadyReturned(Exception):
    def __init__(self, result: bytes) -> None:
        self.result = result


async def _hold_back() -> None:
    """A call that wins its limits while the engine stops is left for the resume to make."""
    await asyncio.Event().wait()
