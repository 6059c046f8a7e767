from __future__ import annotations

from typing import TYPE_CHECKING

import click

from latchwork.cli.options import Invocation, shared_options
from latchwork.cli.streams import pages, say
from latchwork.cli.text import coloured, columns, faint, plain
from latchwork.statuses import ITEM_STATUSES, ItemStatus

if TYPE_CHECKING:
    from latchwork.engine import Engine
    from latchwork.records import Item

HEADINGS = ("ID", "BATCH", "INDEX", "KEY", "STATUS", "ATTEMPTS", "OUTPUT OR ERROR")


@click.command("items")
@click.argument("execution_id", metavar="ID")
@click.option(
    "--status",
    type=click.Choice(ITEM_STATUSES),
    metavar="STATUS",
    help="Only those with this status: an execution's, or reverted or not_started.",
)
@click.option("--key", metavar="KEY_OR_ID", help="Only the items with this key.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@shared_options
def command(
    invocation: Invocation,
    execution_id: str,
    status: ItemStatus | None,
    key: str | None,
    as_csv: bool,
) -> None:
    """List an execution's batch items, at any depth, in input order.

    With --json, one item a line.
    """
    if as_csv and invocation.as_json:
        raise click.UsageError("Choose one of --csv and --json.")
    from latchwork.cli import spreadsheet

    output = invocation.output

    async def list_items(engine: Engine) -> None:
        await engine.get(execution_id, data=False)
        if as_csv:
            spreadsheet.write_header(output)
        headings = [tuple(map(faint, HEADINGS))]
        async for page in pages(engine.items(execution_id, status=status, key=key)):
            if as_csv:
                spreadsheet.write_items(output, page)
            elif invocation.as_json:
                output.json_lines(item.to_json() for item in page)
            else:
                output.lines(columns([*headings, *map(_row, page)]))
            headings = []
        if headings and not invocation.as_json:
            say("No item matches." if status or key else "This execution has no batch items.")
        for batch in await engine.executions(parent=execution_id, limit=5, data=False):
            say(f"A background batch has items of its own: {invocation.suggest('items', batch.id)}")

    invocation.look(list_items)


def _row(item: Item) -> tuple[str, ...]:
    from latchwork.cli.wording import cause, failed_step, glimpse, item_name

    if item.error:
        outcome = f"at {failed_step(item.error)}: {cause(item.error)}"
    else:
        outcome = glimpse(item.output) if item.status in ("success", "partial") else ""
    return (
        item.id,
        plain(item.state, 40),
        str(item.index),
        "" if item.key is None else plain(item_name(item), 60),
        coloured(item.status),
        str(item.attempts),
        outcome,
    )
