"""The closing summary of an execution, and the exit status that goes with it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from latchwork.cli.advice import held_lines
from latchwork.cli.options import Invocation
from latchwork.cli.process import FAILED, PARTIAL, PAUSED
from latchwork.cli.text import coloured, columns
from latchwork.cli.wording import (
    cause,
    failed_item_lines,
    failed_step,
    item_counts,
    time_taken,
    title,
)
from latchwork.records import Execution

if TYPE_CHECKING:
    from latchwork.engine import Engine

MOST_ITEMS_NAMED = 10
MOST_BACKGROUND_BATCHES_NAMED = 5


async def background_batches(engine: Engine, execution_id: str) -> list[Execution]:
    """Those that it started, and those that they started, oldest first."""
    found = (await engine.executions(parent=execution_id, data=False))[::-1]
    for batch in found:
        found += (await engine.executions(parent=batch.id, data=False))[::-1]
    return found


def exit_status(execution: Execution, background: Sequence[Execution]) -> int:
    if execution.status in ("failure", "aborted"):
        return FAILED
    if any(each.status == "paused" for each in (execution, *background)):
        return PAUSED
    whole = all(each.status == "success" for each in (execution, *background))
    return 0 if whole else PARTIAL


async def summary(
    invocation: Invocation, engine: Engine, execution: Execution, background: Sequence[Execution]
) -> list[str]:
    lines = await _account(invocation, engine, execution)
    troubled_first = sorted(background, key=lambda batch: batch.status == "success")
    for batch in troubled_first[:MOST_BACKGROUND_BATCHES_NAMED]:
        lines += await _account(invocation, engine, batch)
    if (more := len(background) - MOST_BACKGROUND_BATCHES_NAMED) > 0:
        lines.append(f"And {more:,} more: {invocation.suggest('show', execution.id)}")
    return lines


async def _account(invocation: Invocation, engine: Engine, execution: Execution) -> list[str]:
    status = coloured(execution.status)
    lines = [f"{status}: {title(execution)}, in {time_taken(execution)} (execution {execution.id})"]
    if execution.pruned:
        return [*lines, "  It was pruned, and its output is gone."]
    if execution.error:
        lines.append(f"  At {failed_step(execution.error)}: {cause(execution.error, 2000)}")
    if execution.items.total:
        lines.append(f"  Items: {item_counts(execution.items)}")
    if execution.status == "success":
        return lines

    if execution.status == "paused":
        return [*lines, f"  To go on: {invocation.suggest('resume', execution.id)}"]

    failed = []
    if execution.items.failed:
        failed = await engine.items(execution.id, status="failure", limit=MOST_ITEMS_NAMED + 1)
    if len(failed) > MOST_ITEMS_NAMED:
        lines += failed_item_lines(failed[:MOST_ITEMS_NAMED], execution.items.failed, "    ")
    else:
        lines += failed_item_lines(failed, len(failed), "    ")
    if execution.repaired_by:
        return [*lines, f"  It was repaired by execution {execution.repaired_by}."]

    steps = [("Look closer:", invocation.suggest("logs", execution.id))]
    if failed:
        steps = [("List them:", invocation.suggest("items", execution.id, "--status", "failure"))]
    if execution.retried_by:
        steps.append(("Its latest retry:", invocation.suggest("show", execution.retried_by)))
    plan = await engine.plan_retry(execution.id)
    if plan.runs:
        steps.append(("Try again:", invocation.suggest("retry", execution.id)))
    return lines + held_lines(invocation, plan, 5, "  ") + columns(steps, "  ")
