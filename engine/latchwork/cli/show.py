from __future__ import annotations

from typing import TYPE_CHECKING

import click

from latchwork.cli.options import Invocation, shared_options
from latchwork.cli.text import coloured, columns, faint, local_time, plain

if TYPE_CHECKING:
    from collections.abc import Sequence

    from latchwork.engine import Engine
    from latchwork.records import Execution

FAILED_ITEMS_PER_BATCH = 5
MOST_LINKED = 20


@click.command("show")
@click.argument("execution_id", metavar="ID")
@shared_options
def command(invocation: Invocation, execution_id: str) -> None:
    """Show one execution, as a tree of states."""

    async def show(engine: Engine) -> None:
        execution = await engine.get(execution_id)
        if invocation.as_json:
            invocation.output.json(execution.to_json())
            return
        from latchwork.cli.outcome import background_batches

        sections = [
            await _facts(invocation, engine, execution),
            await _states(engine, execution),
            _linked("Background batches", await background_batches(engine, execution.id)),
            _linked("Retries", await _retries(engine, execution)),
        ]
        invocation.output.lines(["\n\n".join("\n".join(lines) for lines in sections if lines)])

    invocation.look(show)


async def _facts(invocation: Invocation, engine: Engine, execution: Execution) -> list[str]:
    from latchwork.cli.wording import cause, failed_step, glimpse, item_counts, time_taken

    status = coloured(execution.status)
    if execution.repaired_by:
        status += f", repaired by {execution.repaired_by}"
    elif execution.status == "waiting" and execution.wakes_at:
        status += f" until {local_time(execution.wakes_at)}"
    if not execution.ended and any(each.id == execution.id for each in await engine.orphans()):
        status += f", but no process runs it: {invocation.suggest('resume', execution.id)}"
    has_output = execution.status in ("success", "partial") and not execution.pruned
    error = execution.error
    facts = {
        "Execution": execution.id,
        "Circuit": plain(execution.circuit_id),
        "Name": execution.name not in (execution.id, execution.circuit_id)
        and plain(execution.name),
        "Key": execution.key and plain(execution.key, 200),
        "Status": status,
        "Started": f"{local_time(execution.started_at)}, from {plain(execution.origin)}",
        "Took" if execution.ended else "So far": time_taken(execution),
        "Parent": execution.parent_id,
        "Retry of": execution.retry_of,
        "Items": execution.items.total and item_counts(execution.items, ended=execution.ended),
        "Input": "pruned, with its history" if execution.pruned else glimpse(execution.input),
        "Output": has_output and glimpse(execution.output),
        "Error": error and f"at {failed_step(error)}: {cause(error, 2000)}",
    }
    return columns((faint(label), fact) for label, fact in facts.items() if isinstance(fact, str))


async def _states(engine: Engine, execution: Execution) -> list[str]:
    from latchwork.cli.tree import Tree

    if execution.pruned:
        return []
    tree = Tree(await engine.definitions(execution.id))
    async for entry in engine.logs(execution.id, frames="main", data=False):
        tree.add_entry(entry)
    for batch in await engine.batches(execution.id, frames="main", limit=None):
        node = tree.add_batch(batch)
        room = FAILED_ITEMS_PER_BATCH - len(node.failed_items)
        if batch.items.failed and room:
            node.failed_items += await engine.items(
                execution.id, batch=batch.id, status="failure", limit=room
            )
    return [plain(execution.circuit_id), *tree.lines(ended=execution.ended)]


async def _retries(engine: Engine, execution: Execution) -> list[Execution]:
    """Those that followed it, oldest first."""
    retries = []
    link = execution.retried_by
    while link and link != execution.id:
        retries.append(await engine.get(link, data=False))
        link = retries[-1].retry_of
    return retries[::-1]


def _linked(heading: str, executions: Sequence[Execution]) -> list[str]:
    from latchwork.cli.wording import item_counts

    if not executions:
        return []
    rows = [
        (
            each.id,
            coloured(each.status),
            plain(each.name, 60) if each.parent_id else "",
            local_time(each.started_at),
            item_counts(each.items, ended=each.ended) if each.items.total else "",
            f"repaired by {each.repaired_by}" if each.parent_id and each.repaired_by else "",
        )
        for each in executions[-MOST_LINKED:]
    ]
    earlier = len(executions) - len(rows)
    return [heading + (f" (and {earlier:,} earlier)" if earlier else ""), *columns(rows, "  ")]
