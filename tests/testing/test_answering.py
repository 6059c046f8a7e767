"""Tests of circuits that wait for events and people, as a user would write them."""

import asyncio
from datetime import UTC, datetime

import pytest

from latchwork import testing

DAY = 86_400
HEAR = {"Hear": {"type": "wait", "event": "bank:{{ $.ref }}"}}
ASK = {"Ask": {"type": "approval", "title": "Pay", "approvers": ["boss"], "timeout": DAY}}


def test_stand_ins_answer_each_wait_by_the_longest_start_of_its_name():
    each = {"type": "batch", "collection_path": "$", "collection_variable": "ref", "degree": 2}
    main = {"Each": each | {"bind": {"type": "circuit", "circuit_id": "one"}}}
    events = {"bank:": lambda wait: wait.title, "bank:B": "special"}
    execution = testing.run(main, ["A", "B", "C"], circuits={"one": HEAR}, events=events)
    assert execution.output["results"] == ["bank:A", "special", "bank:C"]


def test_an_approval_is_decided_by_one_of_its_approvers_or_times_out():
    assert testing.run(ASK, approvals={"Ask": True}).output["by"] == "boss"
    assert testing.run(ASK, approvals={"Ask": False}).error["error_code"] == "NOT_APPROVED"
    unanswered = testing.run(ASK)
    assert unanswered.error["error_type"] == "timeout_error"
    assert (unanswered.ended_at - unanswered.started_at).days == 1


def test_a_wait_that_nothing_answers_is_an_error_and_the_clock_stays():
    clock = testing.JumpingClock(datetime(2027, 3, 1, tzinfo=UTC))
    with pytest.raises(testing.Unanswered, match="the event 'bank:R1' at 'Hear'"):
        testing.run(HEAR, {"ref": "R1"}, clock=clock, events={"post:": None})
    assert clock.now() < datetime(2027, 3, 2, tzinfo=UTC).timestamp()


def test_a_failed_assert_in_a_stand_in_fails_the_test():
    def check(approval):
        assert approval.title == "Pay more"

    with pytest.raises(AssertionError, match="Pay more"):
        testing.run(ASK, approvals={"Ask": check})


async def test_no_timeout_passes_until_the_test_itself_waits():
    rest = {"Rest": {"type": "wait", "start": True, "duration": 7 * DAY, "next": "Ask"}}
    async with testing.engine() as engine:
        started = await engine.start(rest | ASK)
        [approval] = await engine.until_waiting(started.id)
        for _ in range(20):
            await asyncio.sleep(0.002)
        await engine.clock.sleep_until(engine.clock.now() + DAY / 2)
        await engine.approve(approval.id, by="boss")
        assert await engine.until_waiting(started.id) == []
        ended = await engine.get(started.id)
    assert ended.status == "success"
    assert round((ended.ended_at - ended.started_at).total_seconds() / DAY, 1) == 7.5


async def test_another_task_may_answer_while_the_test_waits():
    async with testing.engine() as engine:
        running = asyncio.create_task(engine.run(HEAR, {"ref": "R1"}))
        while not await engine.executions(status="waiting"):
            await asyncio.sleep(0.002)
        await engine.send("bank:R1", 5)
        assert (await running).output == 5


async def test_a_pause_does_not_move_the_clock():
    each = {"type": "batch", "collection_path": "$", "collection_variable": "n"}
    main = {"Each": each | {"bind": {"type": "function", "function_id": "same"}}}
    async with testing.engine(functions={"same": lambda payload: payload}) as engine:
        paused = await engine.run(main, [1, 2], pause_after=1)
        await asyncio.sleep(0.02)
        ended = await engine.resume(paused.id)
    assert (paused.status, ended.status) == ("paused", "success")
    assert (ended.ended_at - ended.started_at).days == 0
