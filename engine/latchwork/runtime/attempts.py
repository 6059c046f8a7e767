"""One attempt at a call or a source, as a binding sees it."""

import asyncio
from collections.abc import Callable
from typing import Any, Protocol

from latchwork.journal.database import Session
from latchwork.machine import calls
from latchwork.machine.core import Machine
from latchwork.machine.frames import CallRecord, PathFrame
from latchwork.machine.requests import Invoke
from latchwork.machine.scope import FrameScope
from latchwork.runtime.services import Services
from latchwork_circuits.model import Scope

_FIRST_CALL = CallRecord()


class Host(Protocol):
    """The run that an attempt belongs to."""

    machine: Machine
    services: Services
    stopping: bool

    def log(self, frame: PathFrame, attempt: int, message: str) -> None: ...

    def with_next_commit(self, errand: Callable[[Session], Any]) -> asyncio.Future[Any]: ...

    def await_late(self, key: str, result: asyncio.Future[bytes | None]) -> None: ...


class Reading:
    """An attempt at a source. Reading has no effect, so nothing is recorded of it."""

    __slots__ = ("_frame", "_host", "attempt", "payload")

    def __init__(self, host: Host, frame: PathFrame, payload: bytes) -> None:
        self._host = host
        self._frame = frame
        self.payload = payload
        self.attempt = frame.attempt

    @property
    def idempotency_key(self) -> str:
        return self._frame.key_of(_FIRST_CALL)

    @property
    def execution_id(self) -> str:
        return self._host.machine.facts.id

    @property
    def item_index(self) -> int | None:
        return None if self._frame.item is None else self._frame.item.index

    @property
    def scope(self) -> Scope:
        return FrameScope(self._host.machine, self._frame)

    @property
    def at_most_once(self) -> bool:
        return False

    @property
    def is_repeat(self) -> bool:
        return False

    async def depart(self) -> None:
        pass

    def outlives_its_task(self) -> None:
        pass

    def ended_late(self, result: bytes | None) -> None:
        pass

    def log(self, message: str) -> None:
        self._host.log(self._frame, self.attempt, message)


class Attempt(Reading):
    """An attempt at a call. It wins its limits, is recorded if it must be, and only then leaves."""

    __slots__ = ("is_departing", "is_interrupted", "late", "request")

    def __init__(self, host: Host, request: Invoke) -> None:
        self._host = host
        self._frame = frame = request.frame
        self.payload = request.payload
        self.attempt = frame.attempt
        self.request = request
        self.is_departing = self.is_interrupted = False
        self.late: asyncio.Future[bytes | None] | None = None

    @property
    def idempotency_key(self) -> str:
        return self._frame.key_of(self.request.record)

    @property
    def scope(self) -> Scope:
        return FrameScope(self._host.machine, self._frame, None, self.request.record)

    @property
    def at_most_once(self) -> bool:
        return self.request.record.at_most_once

    @property
    def is_repeat(self) -> bool:
        return self.request.record.fate == "in_doubt"

    async def depart(self) -> None:
        host, request = self._host, self.request
        if request.has_left:
            return
        if host.stopping:
            await asyncio.Event().wait()  # It is left for whoever goes on with the execution.
        self.is_departing = True
        if request.record.at_most_once:
            calls.mark(host.machine, request)
            await asyncio.shield(host.with_next_commit(lambda _: None))
        request.has_left = True

    def outlives_its_task(self) -> None:
        self.late = asyncio.get_running_loop().create_future()
        self._host.await_late(self.idempotency_key, self.late)

    def ended_late(self, result: bytes | None) -> None:
        assert self.late is not None
        self.late.set_result(result)
