"""A project whose functions note each call in a file, where no fault of the engine can lose it."""

import json
from collections import Counter

from tests.cli.harness import batch, call, wait_until

DEGREE = 6
FUNCTIONS = """
    import asyncio, os, signal, sys, time

    made = 0

    def note(step, context):
        global made
        made += 1
        with open("calls", "a") as calls:
            calls.write(f"{step} {context.item_index} {context.idempotency_key}\\n")

    async def gate():
        while not os.path.exists(os.environ.get("GATE", "open")):
            await asyncio.sleep(0.005)

    async def step(name, context):
        note(name, context)
        # However slow the test is, the execution cannot end before its fault.
        if made > int(os.environ.get("HOLD_AFTER", 10**9)):
            await gate()
        await asyncio.sleep(made % 4 / 1000)

    @function
    async def pay(payload, context: Context):
        await step("pay", context)
        return {"paid": payload["item"], "receipt": "r" * 900}

    @function
    async def tell(payload, context: Context):
        await step("tell", context)
        return payload["paid"] * 2

    @function
    async def gated(payload, context: Context):
        note("gated", context)
        await gate()

    @function
    async def refusing(payload, context: Context):
        note("refusing", context)
        if not os.path.exists("open"):
            raise Failure("not now")

    def block(payload, context: Context):
        note("blocking", context)
        while not os.path.exists("open"):
            time.sleep(0.005)

    @function
    def in_thread(payload, context: Context):
        block(payload, context)

    @function(process=True)
    def in_worker(payload, context: Context):
        block(payload, context)

    @function(process=True)
    def unruly(payload):
        match payload["item"]:
            case "exits":
                sys.exit(3)
            case "vanishes":
                os._exit(0)
            case "is killed":
                os.kill(os.getpid(), signal.SIGKILL)
        return "fine"

    @function
    async def forking(payload, context: Context):
        if not os.path.exists("open") and os.fork() == 0:
            while os.path.exists("linger"):
                time.sleep(0.01)
            os._exit(0)
        note("forking", context)
        await gate()

    @function
    def fatal(payload, context: Context):
        note("fatal", context)
        if payload["item"] == 1:
            os._exit(9)
"""


def payroll(cli, count, **pay):
    """Writes a batch with two calls for each item. Gives the words that start it, or join it."""
    cli.circuit("one", {"Pay": call("pay", next="Tell", **pay), "Tell": call("tell")})
    bind = {"type": "circuit", "circuit_id": "one"}
    cli.circuit("main", {"Each": batch(bind, degree=DEGREE, pace="rolling")})
    cli.write("input.json", json.dumps({"items": list(range(count))}))
    return "run", "main", "--input", "input.json", "--key", "March", "--json"


def calls_of(cli):
    """(step, item index, key) for each call so far."""
    return [tuple(line.split()) for line in cli.lines_of("calls")]


def wait_for_calls(cli, count, process):
    wait_until(lambda: len(cli.lines_of("calls")) >= count, process)


def id_of(process):
    """From the line with which a command announces its execution."""
    return process.stderr.readline().split()[-1].rstrip(")")


def repeats(cli):
    calls = calls_of(cli)
    return len(calls) - len(set(calls))


def assert_whole(cli, execution, count):
    """Every result is in its place, and each call has had one key, which is its own."""
    assert execution["items"] == {"total": count, "succeeded": count, "failed": 0}
    assert execution["output"]["results"] == [item * 2 for item in range(count)]
    distinct = set(calls_of(cli))
    expected = [(step, str(index)) for step in ("pay", "tell") for index in range(count)]
    assert Counter(it[:2] for it in distinct) == Counter(expected)
    assert len({key for _, _, key in distinct}) == 2 * count
