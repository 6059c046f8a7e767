import pytest

from latchwork import testing
from tests.engine.desk import ACT, UNDO, batch, call, fallback, keyed, over, retry, statuses


@pytest.mark.parametrize("pace", ["waves", "rolling"])
async def test_results_keep_their_order_across_pages(desk, journal, pace):
    desk.fail(0, 999, 1000, 2499)
    async with desk.engine(journal, {"B": batch(degree=70, pace=pace)}) as engine:
        execution = await engine.run("main", over(range(2500)))
        listed = await engine.items(execution.id)
    report = execution.output
    assert report["results"] == [None if n in desk.failing else n for n in range(2500)]
    assert [error["index"] for error in report["errors"]] == [0, 999, 1000, 2499]
    assert [item.index for item in listed] == desk.calls == list(range(2500))
    assert desk.peak == 70
    assert len({keys[0] for keys in desk.keys.values()}) == 2500


async def test_a_waiting_item_keeps_its_place(desk, journal):
    slow = {
        "In": call("in {{ $.item }}", next="W"),
        "W": {"type": "wait", "duration": 86400, "next": "Out"},
        "Out": call("out {{ $.item }}"),
    }
    async with desk.engine(journal, {"B": batch("slow", pace="rolling")}, slow=slow) as engine:
        await engine.run("main", over("ab"))
    assert desk.calls == ["in a", "out a", "in b", "out b"]


async def test_parameters_that_do_not_fit_fail_only_their_item(desk, journal):
    main = {"B": batch(parameters={"id": "$.item.name"}, degree=2)}
    async with desk.engine(journal, main) as engine:
        report = (await engine.run("main", over([{"name": "a"}, {}, {"name": "c"}]))).output
    assert report["results"] == ["a", None, "c"]
    assert report["errors"][0]["error_code"] == "PATH_MISSING"


async def test_without_results_the_report_has_the_first_hundred_errors(desk, journal):
    desk.fail(*range(1, 150))
    async with desk.engine(journal, {"B": batch(keep_results=False, degree=50)}) as engine:
        execution = await engine.run("main", over(range(150)))
        assert len(await engine.items(execution.id, status="failure")) == 149
    assert execution.output["results"] is None
    assert [error["index"] for error in execution.output["errors"]] == list(range(1, 101))


async def test_a_fallback_after_every_item_failed_ends_partial(desk, journal):
    desk.fail("a", "b")
    main = {"B": batch(on_error=fallback("End", error_path="$.error"))}
    async with desk.engine(journal, main) as engine:
        execution = await engine.run("main", over("ab"))
    assert execution.status == "partial"
    assert execution.output["error"]["report"]["failed"] == 2


async def test_all_items_failed_has_the_type_that_they_share(desk):
    async with desk.engine(None, {"B": batch(parameters="$.item.absent")}) as engine:
        error = (await engine.run("main", over([{}, {}]))).error
    assert (error["error_type"], error["error_code"]) == ("data_error", "ALL_ITEMS_FAILED")


async def test_items_that_never_started_are_listed_with_their_input(desk, journal):
    desk.fail("b")
    async with desk.engine(journal, {"B": keyed(max_failures=0)}) as engine:
        execution = await engine.run("main", over("abcd"))
        left = await engine.items(execution.id, status="not_started")
    assert [(it.key, it.input, it.attempts) for it in left] == [
        ("c", {"item": "c"}, 0),
        ("d", {"item": "d"}, 0),
    ]
    assert execution.items.to_json() == {"total": 4, "succeeded": 1, "failed": 1, "not_started": 2}


async def test_items_are_found_by_key_id_prefix_batch_and_page(desk, journal):
    row = {"Cells": keyed(collection_path="$.item.cells", degree=3)}
    main = {"Rows": batch("row", key="$.item.id", degree=2)}
    rows = [{"id": name, "cells": [f"{name}{n}" for n in range(12)]} for name in "xy"]
    async with desk.engine(journal, main, row=row) as engine:
        found = (await engine.run("main", over(rows))).id

        async def keys(**filters):
            return [item.key for item in await engine.items(found, **filters)]

        assert await keys() == [key for row in rows for key in (row["id"], *row["cells"])]
        assert await keys(key_prefix="y1") == ["y1", "y10", "y11"]
        (eleven,) = await engine.items(found, key="x11")
        assert await keys(key=eleven.id) == ["x11"]
        assert await keys(after=eleven.id, limit=2) == ["y", "y0"]
        (outer,) = await engine.batches(found, frames="main")
        assert await keys(batch=outer.id) == ["x", "y"]
        assert len(await engine.batches(found)) == 3
        assert {line.item_key for line in await engine.logs(found, item="y3")} == {"y3"}
        assert {line.state for line in await engine.logs(found, frames="main")} == {"Rows"}


async def test_twin_keys_are_named_and_leave_no_items(desk, journal):
    async with desk.engine(journal, {"B": keyed()}) as engine:
        execution = await engine.run("main", over([*range(1500), 7]))
        assert await engine.items(execution.id) == []
    assert "index 7 and 1500 share the key '7'" in execution.error["message"]


async def test_a_limit_stops_an_endless_generator():
    def endless(payload):
        while True:
            yield "a"

    source = {"function_id": "endless"}
    state = {
        "type": "batch",
        "source": source,
        "collection_variable": "item",
        "bind": ACT,
        "limit": 3,
    }
    functions = {"endless": endless, "act": lambda payload: 1}
    async with testing.engine(circuits={"main": {"B": state}}, functions=functions) as engine:
        assert (await engine.run("main")).output["succeeded"] == 3


async def test_a_block_timeout_fails_what_runs_and_undoes_the_rest(desk, journal):
    slow = {"W": {"type": "wait", "duration": "$.item", "next": "A"}, "A": ACT}
    main = {"B": keyed("slow", block_size=3, degree=2, block_timeout=60, undo=UNDO)}
    async with desk.engine(journal, main, slow=slow) as engine:
        execution = await engine.run("main", over([1, 900, 2, 3]))
        found = await statuses(engine, execution)
    assert found == {1: "reverted", 900: "failure", 2: "not_started", 3: "success"}
    assert execution.output["errors"][0]["error_type"] == "timeout_error"
    assert desk.payloads["undo 1"] == [{"item": 1, "result": 1}]


async def test_a_retried_block_redoes_reverted_items_under_fresh_keys(desk, journal):
    desk.fail("b", times=1)
    main = {"B": batch(block_size=2, undo=UNDO, on_error=retry(1))}
    async with desk.engine(journal, main) as engine:
        execution = await engine.run("main", over("ab"))
    assert (execution.status, desk.calls) == ("success", ["a", "b", "undo a", "a", "b"])
    assert len({*desk.keys["a"], *desk.keys["undo a"]}) == 3
    assert len(set(desk.keys["b"])) == 1


async def test_a_background_batch_has_its_own_status_and_repair(desk, journal):
    desk.fail("b")
    main = {"B": keyed(background=True, result_path="$.sent")}
    async with desk.engine(journal, main) as engine:
        parent = await engine.run("main", over("ab"))
        (child,) = await engine.executions(parent=parent.id)
        desk.mend()
        repair = await engine.retry(child.id)
    assert (parent.status, parent.items.total) == ("success", 0)
    assert parent.output["sent"] == {"execution_id": child.id}
    assert (child.status, child.output["results"]) == ("partial", ["a", None])
    assert (repair.status, desk.calls) == ("success", ["b"])


async def test_a_status_and_a_common_key_prefix_narrow_each_other(desk, journal):
    desk.fail("k5500", "other")
    names = [f"k{n}" for n in range(6000)]
    async with desk.engine(journal, {"B": keyed(degree=1000)}) as engine:
        execution = await engine.run("main", over(["other", "fine", *names]))
        failed = await statuses(engine, execution, status="failure", key_prefix="k")
        first = await statuses(engine, execution, status="success", key_prefix="k", limit=2)
    assert (list(failed), list(first)) == (["k5500"], ["k0", "k1"])
