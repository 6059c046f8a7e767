"""The closing summary of an execution, and the exit status that goes with it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from latchwork.cli.options import Invocation
from latchwork.cli.process import FAILED, PARTIAL
from latchwork.cli.text import coloured, columns
from latchwork.cli.wording import (
    cause,
    failed_item_lines,
    failed_step,
    item_counts,
    item_name,
    time_taken,
    title,
)
from latchwork.records import Execution
from latchwork_circuits.model import Json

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
    lost = [item_name(item) for item in failed if _is_unknown(item.error)]
    if execution.error and _is_unknown(execution.error):
        lost.append(execution.error["state"])  # Outside a batch, a call goes by its state's name.
    if len(lost) < len(failed) or not lost:
        steps.append(("Try again:", invocation.suggest("retry", execution.id)))
    if lost:
        named = invocation.suggest("retry", execution.id, "--item", lost[0])
        lines.append("  A call with OUTCOME_UNKNOWN may have gone through. Find out first.")
        steps += [("If it did not:", named), ("If it did:", f"{named} --result JSON")]
    return lines + columns(steps, "  ")


def _is_unknown(error: dict[str, Json] | None) -> bool:
    return error is not None and error.get("error_code") == "OUTCOME_UNKNOWN"
