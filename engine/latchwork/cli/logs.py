from __future__ import annotations

from typing import TYPE_CHECKING

import click

from latchwork.cli.options import Invocation, shared_options
from latchwork.cli.streams import pages
from latchwork.cli.text import coloured, duration, faint, local_time, plain
from latchwork_circuits.errors import Refused

if TYPE_CHECKING:
    from latchwork.engine import Engine
    from latchwork.records import LogEntry

SECONDS_BETWEEN_LOOKS = 0.25
VALUE_WIDTH = 300
EVENT_STATUS = {
    "succeeded": "success",
    "failed": "failure",
    "aborted": "aborted",
    "retrying": "partial",
    "fallback": "partial",
    "waiting": "waiting",
}


@click.command("logs")
@click.argument("execution_id", metavar="ID")
@click.option("--item", metavar="KEY_OR_ID", help="Only this batch item's.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the execution ends.")
@shared_options
def command(invocation: Invocation, execution_id: str, item: str | None, follow: bool) -> None:
    """Print an execution's history, state by state.

    That is each state entered, with its input, output, attempts, errors and log lines. Long values
    are cut short; --json gives them whole, one entry a line.
    """
    import asyncio

    async def print_history(engine: Engine) -> None:
        position = None
        while True:
            # Asked first, so that the last lines are read after the end is seen.
            is_last_look = (await engine.get(execution_id, data=False)).ended or not follow
            if item is None or await engine.items(execution_id, key=item, limit=1):
                async for page in pages(engine.logs(execution_id, item=item, after=position)):
                    position = page[-1].position
                    if invocation.as_json:
                        invocation.output.json_lines(entry.to_json() for entry in page)
                    else:
                        invocation.output.lines(map(_line, page))
            elif is_last_look:
                raise Refused(f"Execution {execution_id} has no item with the key or id {item!r}.")
            if is_last_look:
                return
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)

    invocation.look(print_history)


def _line(entry: LogEntry) -> str:
    from latchwork_circuits.values import as_text

    place = plain(entry.state, 60)
    if entry.item_id is not None:
        name = entry.item_id if entry.item_key is None else as_text(entry.item_key)
        place = f"[{plain(name, 60)}] {place}"
    time = faint(f"{local_time(entry.time)}.{entry.time.microsecond // 1000:03}")
    event = coloured(EVENT_STATUS.get(entry.event, ""), f"{entry.event:9}")
    return "  ".join(part for part in (time, event, place, _details(entry)) if part)


def _details(entry: LogEntry) -> str:
    from latchwork.cli.wording import cause, glimpse

    details = entry.details
    parts = [f"{faint('attempt')} {entry.attempt}"] if entry.attempt > 1 else []
    if "message" in details:
        parts.append(plain(str(details["message"])))
    if "error" in details:
        parts.append(cause(details["error"], 2000))
    for name in ("input", "parameters", "result", "output"):
        if name in details and (name != "result" or details[name] != details.get("output")):
            parts.append(f"{faint(name)} {glimpse(details[name], VALUE_WIDTH)}")
    if "delay" in details:
        parts.append(f"{faint('again in')} {duration(float(details['delay']))}")
    if details.get("until"):
        parts.append(f"{faint('until')} {plain(str(details['until']))}")
    if details.get("next"):
        parts.append(f"{faint('next')} {plain(details['next'], 60)}")
    return "  ".join(parts)
