import click

from latchwork.cli.options import Invocation, shared_options
from latchwork.cli.streams import say


@click.command("pause")
@click.argument("execution_id", metavar="ID")
@shared_options
def command(invocation: Invocation, execution_id: str) -> None:
    """Let an execution's running calls end, and start no more.

    Its background batches pause too. Only `resume ID` goes on.
    """
    from latchwork.cli.wording import headline

    execution = invocation.look(lambda engine: engine.pause(execution_id))
    if invocation.as_json:
        invocation.output.json(execution.to_json())
    say(headline(execution))
    if execution.status == "queued":
        say("  It will pause when its turn comes, before it does anything.")
    elif execution.status in ("running", "waiting"):
        say("  Some calls still run. It starts no more, and pauses when they have ended.")
    if execution.ended:
        say("  It has ended, and keeps its status.")
    else:
        say(f"  To go on: {invocation.suggest('resume', execution.id)}")
