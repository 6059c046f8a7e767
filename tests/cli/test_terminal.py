import json
import os
import pty
import re
from contextlib import suppress

from tests.cli.harness import batch, finish


def test_a_terminal_shows_a_bar_for_each_batch_and_then_the_summary(cli):
    cli.functions("""
        import asyncio, os

        @function
        async def act(payload):
            while payload["item"] == "gated" and not os.path.exists("open"):
                await asyncio.sleep(0.01)
            if payload["item"] == "bad":
                raise Failure("no")
    """)
    cli.circuit(
        "main",
        {
            "[red]Aside": batch("act", background=True, result_path=None, next="Ahead"),
            "Ahead": batch("act"),
        },
    )
    screen, terminal = pty.openpty()
    given = json.dumps({"items": ["good", "bad", "gated"]})
    env = {"TERM": "xterm", "NO_COLOR": "1"}
    process = cli.start("run", "main", "--input", given, stderr=terminal, env=env)
    os.close(terminal)
    shown = b""
    for name in (rb"\[red\]Aside", rb"Ahead"):
        while not re.search(name + rb".*2/3 done.*1 failed.*/s", shown):
            shown += os.read(screen, 4096)
    cli.write("open", "")
    with suppress(OSError):  # Linux tells of a terminal's end with an error.
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)

    assert finish(process, exits=3).json["succeeded"] == 2
    assert shown.rpartition(b"\x1b[J")[2].startswith(b"partial: main")
