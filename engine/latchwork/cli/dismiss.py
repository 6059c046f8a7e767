from __future__ import annotations

from typing import TYPE_CHECKING

import click

from latchwork.cli.options import Invocation, item_options, shared_options
from latchwork.cli.streams import say
from latchwork.plurals import counted

if TYPE_CHECKING:
    from latchwork.engine import Engine
    from latchwork.records import Execution


@click.command("dismiss")
@click.argument("execution_id", metavar="ID")
@item_options
@click.option("--note", required=True, metavar="TEXT", help="Why it will not be repaired.")
@shared_options
def command(
    invocation: Invocation,
    execution_id: str,
    items: tuple[str, ...],
    item_ids: tuple[str, ...],
    note: str,
) -> None:
    """Close what will never be repaired.

    Retries then leave it alone, unless they name it. Without --item, that is the whole execution
    with its retries.
    """
    from latchwork.cli.questions import Asked

    async def dismiss(engine: Engine) -> Execution:
        asked = Asked(invocation, "dismiss", execution_id, {}, {"note": note})
        async with asked.with_whole_choices(engine):
            return await engine.dismiss(execution_id, note=note, items=items, item_ids=item_ids)

    execution = invocation.look(dismiss)
    if invocation.as_json:
        invocation.output.json(execution.to_json())
    named = len({*items}) + len({*item_ids})
    what = f"{counted(named, 'item')} of execution" if named else "execution"
    say(f"Dismissed {what} {execution.id}.")
    if execution.open:
        say(f"  More of it is open: {invocation.suggest('show', execution.id)}")
    elif named:
        say("  Nothing else in it is open.")
