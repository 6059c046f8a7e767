"""Tells a gate of the places that given-up threads hold, which no one process can count alone."""

import asyncio
from typing import Any

from latchwork.cluster.limits.gates import LimitedGate
from latchwork_bindings.calls import Call
from latchwork_bindings.thread_calls import LONGEST_STALL


class WatchedCall:
    """The same call. Once it has been given up for its timeout again, its place counts as stuck."""

    def __init__(self, call: Call, gate: LimitedGate, timeout: float | None) -> None:
        self._call = call
        self._gate = gate
        self._patience = min(timeout or LONGEST_STALL, LONGEST_STALL)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._call, name)

    def outlives_its_task(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._patience, self._gate.stick, self)
        self._call.outlives_its_task()

    def ended_late(self, result: bytes | None) -> None:
        self._timer.cancel()
        self._gate.stuck.discard(self)
        self._call.ended_late(result)
