from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from latchwork import Context, Failure, testing
from tests.engine.desk import ACT, batch, call, fallback, over, retry

NOON = datetime(2027, 3, 1, 12, tzinfo=UTC)


async def delays_of(engine, execution):
    return [e.details["delay"] for e in await engine.logs(execution.id) if e.event == "retrying"]


async def test_retry_delays_grow_by_step_up_to_the_cap(desk, journal):
    desk.fail("a")
    main = {"A": call("a", on_error=retry(4, delay=5, step_delay=2, max_delay=30))}
    async with desk.engine(journal, main) as engine:
        execution = await engine.run("main")
        assert await delays_of(engine, execution) == [5, 10, 20, 30]
    assert execution.ended_at - execution.started_at >= timedelta(seconds=65)
    assert (execution.status, desk.counts, len(set(desk.keys["a"]))) == ("failure", {"a": 5}, 1)


async def test_jitter_spreads_items_within_the_delay(desk):
    desk.fail(*"abcdef", times=1)
    main = {"B": batch(ACT | {"on_error": retry(1, delay=100, jitter=True)}, degree=6)}
    async with desk.engine(None, main) as engine:
        delays = await delays_of(engine, await engine.run("main", over("abcdef")))
    assert len(set(delays)) == 6
    assert all(50 <= delay <= 100 for delay in delays)


def test_each_handler_counts_its_own_retries():
    def alternate(payload, context: Context):
        raise Failure(f"try {context.attempt}", code="XY"[context.attempt % 2])

    handlers = [{"error_type": "any", "error_code": c, "retry": {"attempt": 2}} for c in "XY"]
    main = {"A": {"type": "function", "function_id": "f", "on_error": handlers}}
    assert testing.run(main, functions={"f": alternate}).error["message"] == "try 5"


async def test_an_error_in_the_data_flow_skips_the_retry(desk, journal):
    handler = [retry(3)[0] | fallback("End", error_path="$.error")[0]]
    main = {"A": call("a", result_selector="$.absent", on_error=handler)}
    async with desk.engine(journal, main) as engine:
        execution = await engine.run("main")
    assert execution.output["error"]["error_code"] == "PATH_MISSING"
    assert desk.counts == {"a": 1}


async def test_system_is_fixed_for_a_visit_and_keys_differ_between_visits(desk, journal):
    desk.fail("a", times=1)
    parameters = {"id": "a", "system": "$$.system", "attempt": "$$.state.attempt"}
    main = {
        "A": call("a", parameters=parameters, on_error=retry(1, delay=60), start=True, next="Add"),
        "Add": {"type": "pass", "result": "{{ $.n + 1 }}", "result_path": "$.n", "next": "More"},
        "More": {
            "type": "branch",
            "branches": [{"condition": "$.n < 2", "next": "A"}],
            "next": "End",
        },
    }
    async with desk.engine(journal, main, clock=testing.JumpingClock(NOON)) as engine:
        await engine.run("main", {"n": 0})
    first, again, later = desk.payloads["a"]
    assert [first["attempt"], again["attempt"], later["attempt"]] == [1, 2, 1]
    assert first["system"] == again["system"]
    assert first["system"]["current_date"] == "2027-03-01"
    assert later["system"]["uuid"] != first["system"]["uuid"]
    # The attempt is part of the payload here, so even the retry is a new call.
    assert len(set(desk.keys["a"])) == 3


async def test_the_context_names_the_nearest_item_and_the_portal(desk, journal):
    circuits = {
        "outer": {"Inner": {"type": "circuit", "circuit_id": "inner"}},
        "inner": {"P": {"type": "pass", "result": ["$$.item", "$$.portal.name", "$$.circuit.id"]}},
    }
    main = {"B": batch("outer", key="{{ $.item * 2 }}", output_path="$.results")}
    settings = {"context": {"portal": {"name": "Sample"}}}
    async with desk.engine(journal, main, settings=settings, **circuits) as engine:
        execution = await engine.run("main", over([7]))
    assert execution.output == [[{"index": 0, "key": 14}, "Sample", "inner"]]


async def test_a_year_long_wait_leaves_memory_and_comes_back(desk, journal):
    main = {"W": {"type": "wait", "until": "2028-03-01T12:00:00Z", "next": "A"}, "A": call("a")}
    async with desk.engine(journal, main, clock=testing.JumpingClock(NOON)) as engine:
        execution = await engine.run("main")
    assert (execution.status, execution.ended_at.year, desk.calls) == ("success", 2028, ["a"])


@pytest.mark.parametrize(
    ("on_state", "on_circuit", "blamed"), [(60, 600, "Sub"), (600, 60, "W"), (None, 60, "W")]
)
async def test_the_nearer_timeout_stops_a_sub_circuit(desk, journal, on_state, on_circuit, blamed):
    main = {"Sub": {"type": "circuit", "circuit_id": "slow", "timeout": on_state}}
    slow = {
        "$circuit": {"timeout": on_circuit},
        "W": {"type": "wait", "duration": 300, "next": "A"},
        "A": call("never"),
    }
    async with desk.engine(journal, main, slow=slow) as engine:
        error = (await engine.run("main")).error
    assert (error["error_type"], error["error_code"]) == ("timeout_error", "EXC_TME_EXC")
    assert (error["state"], desk.calls) == (blamed, [])


async def test_a_retried_parallel_keeps_the_paths_that_succeeded(desk, journal):
    desk.fail("late", times=1)
    paths = [{"name": "left", "root": "L"}, {"name": "right", "root": "R"}]
    main = {
        "P": {"type": "parallel", "paths": paths, "on_error": retry(1)},
        "L": call("left", result_path="$"),
        "R": call("early", next="W"),
        "W": {"type": "wait", "duration": 10, "next": "R2"},
        "R2": call("late", result_path="$"),
    }
    async with desk.engine(journal, main) as engine:
        execution = await engine.run("main")
    assert execution.output == {"left": "left", "right": "late"}
    assert desk.counts == {"left": 1, "early": 1, "late": 2}


@pytest.mark.parametrize(("depth", "code"), [(100, None), (101, "TOO_DEEP")])
async def test_circuits_nest_one_hundred_deep(desk, journal, depth, code):
    main = {
        "More": {
            "type": "branch",
            "branches": [{"condition": "$ > 0", "next": "Again"}],
            "next": "End",
        },
        "Again": {"type": "circuit", "circuit_id": "main", "parameters": "{{ $ - 1 }}"},
    }
    async with desk.engine(journal, main) as engine:
        execution = await engine.run("main", depth)
    assert (execution.error and execution.error["error_code"]) == code


async def test_a_sub_circuit_checks_its_input(desk):
    strict = {"$circuit": {"input_schema": {"required": ["period"]}}, "A": call("a")}
    main = {"Sub": {"type": "circuit", "circuit_id": "strict"}}
    async with desk.engine(None, main, strict=strict) as engine:
        assert (await engine.run("main")).error["error_code"] == "BAD_INPUT"


async def test_values_keep_every_digit_and_character_through_the_journal(desk, journal):
    value = {"n": 10**3999, "d": Decimal("0.12345678901234567890123"), "s": "a\0é😀" * 900}
    main = {"W": {"type": "wait", "duration": 3600}}
    async with desk.engine(journal, main) as engine:
        execution = await engine.run("main", value)
    async with desk.engine(journal, main) as engine:
        stored = await engine.get(execution.id)
    assert stored.input == stored.output == value


async def test_history_tells_each_state_with_its_data_and_log_lines(journal):
    def double(payload, context: Context):
        context.log(f"try {context.attempt}")
        if context.attempt == 1:
            raise Failure("not yet")
        return payload * 2

    state = {"parameters": "$.n", "result_path": "$.twice", "on_error": retry(1)}
    main = {"A": {"type": "function", "function_id": "double", **state}}
    tested = testing.engine(circuits={"main": main}, functions={"double": double}, journal=journal)
    async with tested as engine:
        lines = await engine.logs((await engine.run("main", {"n": 4})).id)
    events = ["entered", "called", "log", "traceback", "retrying", "called", "log", "succeeded"]
    assert [line.event for line in lines] == events
    assert [line.details for line in lines[:3]] == [
        {"input": {"n": 4}},
        {"parameters": 4},
        {"message": "try 1"},
    ]
    assert lines[-1].details == {"output": {"n": 4, "twice": 8}, "result": 8, "next": None}
