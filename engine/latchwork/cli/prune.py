from datetime import timedelta

import click

from latchwork.cli.arguments import read_age
from latchwork.cli.options import Invocation, shared_options
from latchwork.plurals import counted


@click.command("prune")
@click.option(
    "--older-than",
    required=True,
    callback=read_age,
    metavar="AGE",
    help="How long ago they must have ended, such as 90d, 12h or 30m.",
)
@shared_options
def command(invocation: Invocation, older_than: timedelta) -> None:
    """Delete executions that ended long ago.

    An execution and its retries go together or not at all, and a key stays used.
    """
    deleted = invocation.look(lambda engine: engine.prune(older_than))
    if invocation.as_json:
        invocation.output.json({"deleted": deleted})
    else:
        invocation.output.lines([f"Deleted {counted(deleted, 'execution')}."])
