"""When a call that is made again keeps its key, and when it must not."""

from latchwork import Context, testing
from tests.engine.desk import UNDO, batch, call, fallback, over, retry

BULK = {"chunk_size": 2, "chunk_results": "$.results", "item_fail_when": "$.paid == false"}
SEND = {"type": "function", "function_id": "send"}


def bulk_engine(journal, bind, replies, keys):
    async def send(payload, context: Context):
        keys.append(context.idempotency_key)
        return {"results": [{"paid": paid} for paid in replies.pop(0)]}

    circuits = {"main": {"B": batch(bind, **BULK)}, "sub": {"Send": SEND}}
    return testing.engine(circuits=circuits, functions={"send": send}, journal=journal)


async def test_a_rejected_record_is_sent_again_under_a_new_key(journal):
    for bind in (SEND, {"type": "circuit", "circuit_id": "sub"}):
        keys = []
        async with bulk_engine(journal, bind, [[False], [True]], keys) as engine:
            first = await engine.run("main", over("a"))
            (item,) = await engine.items(first.id)
            assert (await engine.retry(first.id)).status == "success"
        assert item.error["message"].endswith('{"paid":false}')
        assert len(set(keys)) == 2


async def test_a_circuit_that_gives_too_few_results_leaves_its_chunk_in_doubt(journal):
    keys, bind = [], {"type": "circuit", "circuit_id": "sub"}
    async with bulk_engine(journal, bind, [[True], [True, True]], keys) as engine:
        first = await engine.run("main", over("ab"))
        (held,) = (await engine.plan_retry(first.id)).held
        (resend,) = [it.correction for it in held.choices if "resend" in it.correction]
        second = await engine.retry(first.id, corrections=[resend])
    assert (first.in_doubt, held.reason) == (1, "in_doubt")
    assert "a chunk of 2 records" in held.message
    assert (second.status, second.in_doubt, len(set(keys))) == ("success", 0, 2)


async def test_a_correction_of_a_record_outlives_the_undo_of_the_item_around_it(desk, journal):
    def send(payload):
        return {"results": [{"paid": record == "right"} for record in payload["item"]]}

    circuits = {
        "main": {"B": batch("sub", block_size=1, undo=UNDO, parameters={"items": "$.item"})},
        "sub": {"B": batch(SEND, **BULK)},
    }
    functions = {"send": send, "undo": desk.undo}
    async with testing.engine(circuits=circuits, functions=functions, journal=journal) as engine:
        first = await engine.run("main", over([["right", "wrong"]]))
        (failed,) = await engine.items(first.id, status="failed")
        second = await engine.retry(first.id, item_ids=[failed.id], patch={"item": "right"})
    assert (first.items.reverted, second.status) == (1, "success")


async def test_a_call_that_returned_keeps_its_key_although_a_repeat_fails(journal):
    keys = []

    def bank(request):
        keys.append(request.idempotency_key)
        return testing.Response(503) if len(keys) == 2 else {}

    circuits = {
        "main": {
            "Sub": {"type": "circuit", "circuit_id": "sub", "on_error": retry(2, fresh_key=True)}
        },
        "sub": {
            "Pay": {"type": "webhook", "url": "https://bank.example", "next": "Failed"},
            "Failed": {"type": "failure"},
        },
    }
    stand_ins = {"https://bank.example": bank}
    async with testing.engine(circuits=circuits, webhooks=stand_ins, journal=journal) as engine:
        await engine.run("main")
    assert (len(keys), len(set(keys))) == (3, 1)


async def test_a_handled_call_in_doubt_is_not_sent_anew_by_going_on(desk, journal):
    desk.hold("pay")
    branches = [{"condition": "$.email == 'bad'", "next": "Failed"}]
    main = {
        "Sub": {"type": "circuit", "circuit_id": "sub", "start": True, "next": "Check"},
        "Check": {"type": "branch", "branches": branches, "next": "End"},
        "Failed": {"type": "failure"},
    }
    sub = {"Pay": call("pay", timeout=0.01, on_error=fallback("End"))}
    async with desk.engine(journal, main, sub=sub) as engine:
        first = await engine.run("main", {"email": "bad"})
        second = await engine.retry(first.id, patch={"email": "good"})
    assert (second.status, desk.calls) == ("success", ["pay"])
