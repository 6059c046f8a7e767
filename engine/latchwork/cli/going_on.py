"""Says how an execution goes on, once it has been given what it waited for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from latchwork.cli.options import Invocation

if TYPE_CHECKING:
    from latchwork.engine import Engine


async def how_it_goes_on(invocation: Invocation, engine: Engine, execution_id: str) -> list[str]:
    resume = invocation.suggest("resume", execution_id)
    if (await engine.get(execution_id, data=False)).status == "paused":
        return [f"  It is paused. To go on: {resume}"]
    if await is_orphan(engine, execution_id):
        return [f"  No process runs it. A server or worker will take it up, or else: {resume}"]
    return []


async def is_orphan(engine: Engine, execution_id: str) -> bool:
    return execution_id in await engine.runtime.steward.orphans()
