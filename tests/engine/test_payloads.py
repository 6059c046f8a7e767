"""Which templates shape what a path, an item, a source or a request is given."""

import asyncio

import pytest

from latchwork import testing
from tests.engine.desk import ACT, UNDO, batch, over

URL = "https://bank.example/pay"


def test_every_path_of_a_parallel_gets_its_parameters():
    paths = [{"name": "left", "root": "L"}, {"name": "right", "root": "R"}]
    circuit = {
        "P": {"type": "parallel", "paths": paths, "parameter": {"n": "$.a"}, "result_path": "$.r"},
        "L": {"type": "pass"},
        "R": {"type": "pass", "result": "$.n"},
    }
    assert testing.run(circuit, {"a": 1}).output == {"a": 1, "r": {"left": {"n": 1}, "right": 1}}


@pytest.mark.parametrize(
    "bind",
    [
        {"type": "function", "function_id": "echo"},
        {"type": "circuit", "circuit_id": "echo"},
        {"type": "webhook", "url": URL},
    ],
)
def test_a_binds_parameters_shape_each_item_and_fail_only_their_own(bind):
    execution = testing.run(
        {"B": batch(bind | {"parameters": ["$.item.n", "$$.item.index"]})},
        over([{}, {"n": 7}]),
        functions={"echo": lambda payload: payload},
        circuits={"echo": {"A": {"type": "pass"}}},
        webhooks={URL: lambda request: request.json},
    )
    assert execution.output["results"] == [None, [7, 1]]
    assert execution.output["errors"][0]["error_code"] == "PATH_MISSING"


async def test_a_binds_parameters_apply_again_to_an_undo_and_to_a_corrected_item(desk):
    desk.fail("pay b")
    bind = ACT | {"parameters": "pay {{ $.item }}"}
    undo = UNDO | {"parameters": {"result": "$.item"}}
    async with desk.engine(
        None, {"B": batch(bind, block_size=2, undo=undo, key="$.item")}
    ) as engine:
        execution = await engine.run("main", over("abc"))
        await engine.retry(execution.id, items=["b"], patch={"item": "z"})
    assert desk.calls == ["pay a", "pay b", "undo a", "pay c", "pay a", "pay z"]


@pytest.mark.parametrize("rows", [lambda _: [1, 2], lambda _: (n for n in (1, 2))])
def test_a_source_may_return_its_items(rows):
    state = batch(source={"function_id": "rows"}, keep_results=True)
    del state["collection_path"]
    execution = testing.run({"B": state}, functions={"rows": rows, "act": lambda it: it["item"]})
    assert execution.output["results"] == [1, 2]


@pytest.mark.parametrize("in_settings", [False, True])
def test_a_webhooks_timeout_and_full_response_are_templates(in_settings):
    async def never(request):
        await asyncio.Event().wait()

    def run(answer, **input):
        fields = {"timeout": "$.seconds", "full_response": "{{ $.full }}"}
        state = {"type": "webhook", "webhook_id": "bank"} | ({} if in_settings else fields)
        settings = {"webhooks": {"bank": {"url": URL} | (fields if in_settings else {})}}
        return testing.run({"W": state}, input, settings=settings, webhooks={"bank": answer})

    assert run(lambda _: 1, seconds=None, full=False).output == 1
    assert run(lambda _: 1, seconds=600, full=True).output["status_code"] == 200
    assert run(never, seconds=0.01, full=False).error["error_code"] == "EXC_TME_EXC"
    assert run(never, seconds="5", full=False).error["error_code"] == "WRONG_TYPE"
    assert run(never, seconds=5, full=1).error["error_code"] == "WRONG_TYPE"
