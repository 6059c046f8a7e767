import click

from latchwork.cli.options import Invocation, shared_options
from latchwork.cli.streams import say
from latchwork.cli.text import coloured, plain


@click.command("abort")
@click.argument("execution_id", metavar="ID")
@click.option(
    "--grace",
    type=click.FloatRange(0, 86400),
    metavar="SECONDS",
    help="How long running calls get to end. What is cut off is in doubt.  [default: 10]",
)
@shared_options
def command(invocation: Invocation, execution_id: str, grace: float | None) -> None:
    """Stop an execution, whichever process runs it.

    Nothing more starts, at any depth, and its background batches stop too.
    """
    execution = invocation.look(lambda engine: engine.abort(execution_id, grace=grace))
    if invocation.as_json:
        invocation.output.json(execution.to_json())
    say(f"{coloured(execution.status)}: {plain(execution.circuit_id)} (execution {execution.id})")
    if execution.status == "aborted":
        say(f"  To go on from there: {invocation.suggest('retry', execution.id)}")
    else:
        say("  It had ended already, and keeps its status. No background batch of it runs on.")
