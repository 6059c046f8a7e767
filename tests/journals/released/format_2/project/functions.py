"""Every function writes its call in the ledger, and then does what its person's `trouble` says.

`{"pay": ["fail", "hang"]}` makes the first payment fail and every later one hang, until there is a
file named `mended` in the project.
"""

import asyncio
import json
from pathlib import Path

from latchwork import Failure, function

PROJECT = Path(__file__).parent
LEDGER = PROJECT / "ledger.jsonl"


async def note(name, payload, context):
    person = payload["person"]
    call = {"scenario": person["scenario"], "function": name, "who": person["id"]}
    earlier = [json.loads(line) for line in LEDGER.read_text().splitlines()]
    tries = sum(call.items() <= each.items() for each in earlier)
    trouble = person.get("trouble", {}).get(name, ["return"])
    fate = "return" if (PROJECT / "mended").exists() else trouble[min(tries, len(trouble) - 1)]
    with LEDGER.open("a") as ledger:
        line = call | {"payload": payload, "key": context.idempotency_key, "fate": fate}
        print(json.dumps(line), file=ledger)
    if fate == "fail":
        raise Failure(f"{name} refused {person['id']}", code="REFUSED")
    if fate == "hang":
        await asyncio.Event().wait()
    context.log(f"{name} for {person['id']}")
    return f"{name} {person['id']}"


@function
async def pay(payload, context):
    return await note("pay", payload, context)


@function
async def payslip(payload, context):
    return await note("payslip", payload, context)


@function
async def report(payload, context):
    return await note("report", payload, context)


@function
async def ship(payload, context):
    return await note("ship", payload, context)


@function
async def refund(payload, context):
    return await note("refund", payload, context)


@function
async def render(payload, context):
    return await note("render", payload, context)


@function
async def spare(payload):
    """Nothing calls it. It gives the worker a queue to be on that has no jobs."""
