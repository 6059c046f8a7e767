"""Calls that never wait may share a task, and no function may be the worse for that.

In each batch the first two waves return at once, so the third begins in a shared task.
"""

import asyncio
from contextvars import ContextVar

import pytest

from latchwork import Engine
from tests.engine.desk import ACT, batch

DEGREE = 4
ITEMS = range(4 * DEGREE)
THIRD_WAVE = range(2 * DEGREE, 3 * DEGREE)
customer = ContextVar("customer")


async def run(act, **fields):
    async with Engine({"main": {"B": batch(ACT | fields, degree=DEGREE)}}, {"act": act}) as engine:
        execution = await engine.run("main", {"items": [*ITEMS]})
        return [it.output or it.error["error_code"] for it in await engine.items(execution.id)]


async def test_calls_that_never_wait_share_a_task():
    tasks = []

    async def act(payload):
        tasks.append(asyncio.current_task())
        return "done"

    assert await run(act) == ["done"] * len(ITEMS)
    assert len({tasks[index] for index in THIRD_WAVE}) == 1


@pytest.mark.parametrize("starters", [None, "the starter's"])
async def test_no_call_sees_the_context_variables_of_another(starters):
    async def act(payload):
        seen = customer.get("nobody")
        if payload["item"] > THIRD_WAVE[0]:
            customer.set(payload["item"])
        return seen

    if starters:
        customer.set(starters)
    assert await run(act) == [starters or "nobody"] * len(ITEMS)


async def test_executions_that_share_commits_keep_the_context_variables_of_their_starters():
    async def act(payload):
        return customer.get()

    async def run_for(name):
        customer.set(name)
        return (await engine.run("main")).output

    async with Engine({"main": {"A": ACT | {"next": "B"}, "B": ACT}}, {"act": act}) as engine:
        assert await asyncio.gather(*map(run_for, "abc")) == ["a", "b", "c"]


@pytest.mark.parametrize("first", [0, 1])
async def test_calls_that_begin_to_wait_still_run_side_by_side_each_in_its_own_task(first):
    waiting, tasks = THIRD_WAVE[first:], set()
    all_there = asyncio.Barrier(len(waiting))

    async def act(payload):
        if payload["item"] in waiting:
            tasks.add(asyncio.current_task())
            await all_there.wait()
        return "done"

    assert await run(act) == ["done"] * len(ITEMS)
    assert len(tasks) == len(waiting)


async def test_a_function_that_cancels_its_task_harms_no_other_call():
    async def act(payload):
        if payload["item"] == THIRD_WAVE[1]:
            asyncio.current_task().cancel()
        elif payload["item"] == THIRD_WAVE[2]:
            await asyncio.sleep(0)
        return "done"

    assert await run(act) == ["done"] * len(ITEMS)


async def test_a_timeout_in_a_shared_task_fails_only_its_own_call():
    async def act(payload):
        if payload["item"] == THIRD_WAVE[1]:
            await asyncio.Event().wait()
        return "done"

    outcomes = ["EXC_TME_EXC" if index == THIRD_WAVE[1] else "done" for index in ITEMS]
    assert await run(act, timeout=0.05) == outcomes
