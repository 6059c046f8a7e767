"""Aborts an execution and its background batches, from any process."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic

from latchwork.journal import ownership
from latchwork.journal.ownership import Claim
from latchwork.runtime.runtime import Runtime

# The process that drives it does the abort, so that results it already has are kept. One that
# takes longer than this is taken to be frozen, and loses the execution.
_PATIENCE = 3.0
_LOOK_AGAIN = 0.02


async def abort_family(
    runtime: Runtime,
    execution_id: str,
    is_alive: Callable[[str], bool],
    seize: Callable[[str], Awaitable[Claim | None]],
) -> None:
    give_up_at = monotonic() + _PATIENCE
    # A member may start another background batch before it hears, so the family is read again.
    while family := await runtime.journal.write(
        partial(ownership.request_abort, execution_id=execution_id, now=runtime.clock.now())
    ):
        for row in family:
            run = runtime.runs.get(row.id)
            if run is not None and run.token == row.token:
                run.abort()
                await runtime.until_ended(row.id)
            elif row.token and row.owner and is_alive(row.owner) and monotonic() < give_up_at:
                await asyncio.sleep(_LOOK_AGAIN)
            elif (claim := await seize(row.id)) is not None:
                claim.row.aborting = 1
                runtime.drive(claim)
                await runtime.until_ended(row.id)
