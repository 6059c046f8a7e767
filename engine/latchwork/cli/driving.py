"""What `run`, `resume` and `retry` share: see executions to their end, or stop cleanly."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from latchwork.cli.options import Invocation
from latchwork.cli.outcome import background_batches, exit_status, summary
from latchwork.cli.process import (
    FAILED,
    INTERRUPTED,
    PARTIAL,
    PAUSED,
    REFUSED,
    run_async,
    stop_signals,
)
from latchwork.cli.progress import show_progress
from latchwork.cli.streams import PipeClosed, complain, say
from latchwork.cli.wording import title
from latchwork.records import Execution
from latchwork_circuits.errors import LatchworkError, Refused

if TYPE_CHECKING:
    from latchwork.engine import Engine

SECONDS_FOR_RUNNING_CALLS = 3


def drive(
    invocation: Invocation,
    begin: Callable[[Engine], Awaitable[Sequence[Execution]]],
    *,
    as_list: bool = False,
) -> int:
    """Runs what `begin` starts or finds, prints how it ended, and gives the exit status."""
    engine = invocation.engine()
    begun: list[Execution] = []

    async def to_the_end() -> int:
        stop = asyncio.Event()
        with stop_signals(stop.set):
            async with engine:
                begun.extend(await begin(engine))
                outcomes = await _wait_unless_stopped(invocation, engine, begun, stop)
                if outcomes is not None:
                    return await conclude(outcomes)
                seconds = SECONDS_FOR_RUNNING_CALLS
                say("", f"Stopping. Running calls get {seconds} s to end; Ctrl-C again skips that.")
                say(how_to_resume("To go on"))
                await engine.close(grace=seconds)
                return INTERRUPTED

    async def conclude(outcomes: Sequence[Execution | BaseException]) -> int:
        ended = [outcome for outcome in outcomes if isinstance(outcome, Execution)]
        status = await _report(invocation, engine, ended, as_list) if ended or as_list else FAILED
        for execution, outcome in zip(begun, outcomes, strict=True):
            if isinstance(outcome, LatchworkError):
                complain(outcome)
                say(f"Once that is mended: {invocation.suggest('resume', execution.id)}")
                status = FAILED
            elif isinstance(outcome, BaseException):
                raise outcome
        nothing_ran = outcomes and all(isinstance(outcome, Refused) for outcome in outcomes)
        return REFUSED if nothing_ran else status

    def how_to_resume(lead: str) -> str:
        words = [] if as_list else [begun[0].id]
        return f"{lead}: {invocation.suggest('resume', *words)}"

    try:
        return run_async(to_the_end())
    except LatchworkError as error:
        if not begun:
            raise
        complain(error)
        say(how_to_resume("Once that is mended"))
        return FAILED


async def _wait_unless_stopped(
    invocation: Invocation, engine: Engine, executions: Sequence[Execution], stop: asyncio.Event
) -> list[Execution | BaseException] | None:
    # All at once, because one may be queued behind another, or wait for a year.
    ends = {each.id: asyncio.create_task(engine.wait(each.id)) for each in executions}
    everything = asyncio.gather(*ends.values(), return_exceptions=True)
    stopped = asyncio.create_task(stop.wait())
    watcher = asyncio.create_task(show_progress(invocation, engine, ends))
    waited: list[asyncio.Future[Any]] = [everything, stopped, watcher, *ends.values()]
    try:
        await asyncio.wait(waited[:2], return_when=asyncio.FIRST_COMPLETED)
        return everything.result() if everything.done() else None
    finally:
        for each in waited:
            each.cancel()
        await asyncio.gather(*waited, return_exceptions=True)


async def _report(
    invocation: Invocation, engine: Engine, executions: Sequence[Execution], as_list: bool
) -> int:
    with suppress(PipeClosed):
        if invocation.as_json and as_list:
            invocation.output.json([execution.to_json() for execution in executions])
        elif invocation.as_json:
            invocation.output.json(executions[0].to_json())
        else:
            for execution in executions:
                if execution.status in ("success", "partial") and not execution.pruned:
                    invocation.output.json(execution.output)
    statuses = set()
    told_with_a_parent: set[str] = set()
    for execution in executions:
        if execution.id in told_with_a_parent:
            continue
        background = await background_batches(engine, execution.id)
        told_with_a_parent.update(batch.id for batch in background)
        say(*await summary(invocation, engine, execution, background))
        statuses.add(exit_status(execution, background))
    return next((worst for worst in (FAILED, PAUSED, PARTIAL) if worst in statuses), 0)


def announce(verb: str, execution: Execution) -> None:
    say(f"{verb} {title(execution)} (execution {execution.id})")
