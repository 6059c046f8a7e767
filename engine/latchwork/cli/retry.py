from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import click

from latchwork.cli.arguments import JSON_METAVAR, read_json
from latchwork.cli.options import Invocation, shared_options
from latchwork.cli.outcome import MOST_BACKGROUND_BATCHES_NAMED, background_batches
from latchwork.cli.streams import say
from latchwork.cli.text import plain

if TYPE_CHECKING:
    from latchwork.engine import Engine
    from latchwork.records import Execution


@click.command("retry")
@click.argument("execution_id", metavar="ID")
@click.option("--item", "items", metavar="KEY_OR_ID", multiple=True, help="Only these items.")
@click.option("--patch", metavar=JSON_METAVAR, help="A merge patch for the failed state's input.")
@click.option("--result", metavar=JSON_METAVAR, help="The result of a call whose reply was lost.")
@click.option("--latest", is_flag=True, help="Use the circuits as they are now.")
@shared_options
def command(
    invocation: Invocation,
    execution_id: str,
    items: tuple[str, ...],
    patch: str | None,
    result: str | None,
    latest: bool,
) -> int:
    """Go on with only what did not succeed, as a new execution.

    A failed or aborted execution goes on from where it stopped. Of a partial one, only the items
    that did not succeed run. Exit status: as for `run`.
    """
    from latchwork.cli.driving import drive

    corrections = {
        name: read_json(f"--{name}", given)
        for name, given in (("patch", patch), ("result", result))
        if given is not None
    }

    async def begin(engine: Engine) -> list[Execution]:
        asked_at = datetime.now(UTC) - timedelta(milliseconds=1)
        left_alone = await engine.not_rerun(execution_id)
        try:
            retry = await engine.start_retry(
                execution_id, items=items, latest=latest, origin="cli", here=True, **corrections
            )
        finally:
            await _tell_of_background_batches(invocation, engine, execution_id)
        if retry.status == "success" and retry.started_at < asked_at:
            say(f"It was repaired already, by execution {retry.id}, so nothing runs.")
            return [retry]
        say(f"Retrying {plain(retry.circuit_id)} (execution {retry.id}, after {retry.retry_of})")
        if left_alone:
            names = ", ".join(plain(name, 60) for name in left_alone)
            say(f"These states have run already, and do not run again: {names}")
        return [retry]

    if invocation.existing_journal() is None:  # Find that out without making a journal.
        invocation.look(lambda engine: engine.get(execution_id))
    return drive(invocation, begin)


async def _tell_of_background_batches(
    invocation: Invocation, engine: Engine, execution_id: str
) -> None:
    """A retry leaves failed ones alone, and its success must not suggest that they were done."""
    batches = await background_batches(engine, execution_id)
    left = []
    for batch in batches:
        latest = await engine.get(batch.retried_by, data=False) if batch.retried_by else batch
        if latest.ended and latest.status != "success" and not batch.retry_of:
            left.append(batch)
    for batch in left[:MOST_BACKGROUND_BATCHES_NAMED]:
        say(
            f"Its background batch {plain(batch.name, 60)} ended as {batch.status}, and needs a "
            f"retry of its own: {invocation.suggest('retry', batch.id)}"
        )
    if (more := len(left) - MOST_BACKGROUND_BATCHES_NAMED) > 0:
        say(f"And {more:,} more: {invocation.suggest('show', execution_id)}")
