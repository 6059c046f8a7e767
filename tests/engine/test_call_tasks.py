"""What a function keeps by task or in a context variable reaches no other call."""

import asyncio
from contextvars import ContextVar

import pytest

from latchwork import Engine
from tests.engine.desk import ACT, batch

ITEMS = range(16)
customer = ContextVar("customer")


async def run(act):
    async with Engine({"main": {"B": batch(degree=4)}}, {"act": act}) as engine:
        execution = await engine.run("main", {"items": [*ITEMS]})
        return [it.output or it.error["error_code"] for it in await engine.items(execution.id)]


async def test_a_call_that_never_waits_still_has_a_task_of_its_own():
    unsaved = {}  # Database sessions are often kept like this.

    async def act(payload):
        session = unsaved.setdefault(asyncio.current_task(), [])
        session.append(payload["item"])
        return session

    assert await run(act) == [[index] for index in ITEMS]


@pytest.mark.parametrize("starters", [None, "the starter's"])
async def test_no_call_sees_the_context_variables_of_another(starters):
    async def act(payload):
        seen = customer.get("nobody")
        customer.set(payload["item"])
        return seen

    if starters:
        customer.set(starters)
    assert await run(act) == [starters or "nobody"] * len(ITEMS)


def asking_engine(**header):
    async def act(payload):
        return customer.get()

    customer.set("the engine's")
    main = {"$circuit": header, "A": ACT | {"start": True, "next": "B"}, "B": ACT}
    return Engine({"main": main}, {"act": act})


async def as_customer(name, work):
    customer.set(name)
    return await work("main")


@pytest.mark.parametrize("header", [{}, {"max_running": 1}])
async def test_each_execution_sees_the_context_variables_of_its_own_caller(header):
    async with asking_engine(**header) as engine:
        ended = await asyncio.gather(*(as_customer(name, engine.run) for name in "abc"))
    assert [it.output for it in ended] == ["a", "b", "c"]


async def test_one_that_nobody_waits_for_sees_the_engines_after_a_queue():
    async with asking_engine(max_running=1) as engine:
        started = await asyncio.gather(*(as_customer(name, engine.start) for name in "abc"))
        await asyncio.create_task(as_customer("d", engine.run))
        outputs = [(await engine.get(it.id)).output for it in started]
    assert outputs == ["a", "the engine's", "the engine's"]


async def test_a_function_that_raises_generator_exit_fails_only_its_own_item():
    async def act(payload):
        if payload["item"] == 5:
            raise GeneratorExit
        return "done"

    assert await run(act) == ["GeneratorExit" if index == 5 else "done" for index in ITEMS]
