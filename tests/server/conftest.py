import pytest

from tests.cli.harness import Folder, batch, call
from tests.server.harness import Server

FUNCTIONS = """
    import asyncio
    from pathlib import Path

    HERE = Path(__file__).parent

    @function
    async def double(payload):
        if payload["item"]["n"] < 0:
            raise Failure("below zero", code="NEGATIVE")
        return payload["item"]["n"] * 2

    @function
    async def gate(payload):
        '''Notes its call, and returns when a file of the given name exists.'''
        with (HERE / "calls").open("a") as calls:
            print(payload["gate"], file=calls)
        while not (HERE / payload["gate"]).exists():
            await asyncio.sleep(0.01)
        return payload
"""


def fill(folder):
    folder.functions(FUNCTIONS)
    folder.circuit(
        "echo", {"$circuit": {"description": "Gives its input"}, "Echo": {"type": "pass"}}
    )
    folder.circuit("doubles", {"Double": batch("double", key="$.item.id", degree=4)})
    folder.circuit("gated", {"Gate": call("gate")})
    folder.circuit("nap", {"Nap": {"type": "wait", "duration": "$.seconds"}})
    strict = {"input_schema": {"type": "object", "required": ["period"]}}
    folder.circuit("strict", {"$circuit": strict, "Echo": {"type": "pass"}})
    return folder


@pytest.fixture
def folder(tmp_path):
    """A project with no server yet."""
    with Folder(tmp_path / "project") as folder:
        yield fill(folder)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so a test adds to its project and changes nothing that is there."""
    with Folder(tmp_path_factory.mktemp("served") / "project") as folder:
        fill(folder).write(
            "latchwork.toml",
            "[webhooks.bank]\nurl = 'http://127.0.0.1:9/'\n"
            "[schedules.far]\ncircuit = 'echo'\ntimezone = 'Europe/Berlin'\n"
            "hours = 6\ndays_of_month = 1\nyears = 2150\n",
        )
        server = Server(folder, "--grace", 0)
        yield server
        server.stop()
