"""Events, decisions, pauses, aborts and `on_end`, between a client and two workers."""

import asyncio

import pytest

from tests.cluster.world import is_empty, owner_of, query, until
from tests.engine.desk import ACT, Desk, batch, call, over


@pytest.fixture
def desk():
    return Desk()


async def two_workers_and_a_client(cluster, desk):
    workers = [await cluster.worker(act=desk.act) for _ in "ab"]
    return {owner_of(it): it for it in workers}, await cluster.client(act=Desk().act)


async def all_have_ended(engine):
    await until(lambda: is_empty(engine, "executions WHERE ended_at IS NULL"))


@pytest.mark.parametrize("one_stops", [False, True])
async def test_each_event_ends_one_wait_whoever_has_it(cluster, desk, one_stops):
    wait = {"type": "wait", "event": "paid", "next": "Act"}
    cluster.circuits = {"main": {"Wait": wait, "Act": call("$.id")}}
    workers, client = await two_workers_and_a_client(cluster, desk)
    for _ in range(6):
        await client.start("main")
    await until(lambda: is_empty(client, "executions WHERE status <> 'waiting'"))
    if one_stops:
        [(owner,), *_] = await query(client, "SELECT owner FROM executions")
        await workers.pop(owner).close()
    senders = [client, *workers.values()]
    await asyncio.gather(
        *(it.send("paid", {"id": n}, id=str(n)) for n in range(6) for it in senders)
    )
    await all_have_ended(client)
    assert desk.counts == dict.fromkeys(range(6), 1)


async def test_of_two_decisions_at_once_one_counts(cluster, desk):
    ask = {"type": "approval", "title": "Pay?", "next": "Act"}
    cluster.circuits = {"main": {"Ask": ask, "Act": call("paid")}}
    workers, client = await two_workers_and_a_client(cluster, desk)
    await client.start("main")
    [approval] = await until(client.approvals)
    decisions = (it.approve(approval.id, by=name) for name, it in workers.items())
    outcomes = await asyncio.gather(*decisions, return_exceptions=True)
    assert sorted(type(it).__name__ for it in outcomes) == ["Conflict", "Decision"]
    await all_have_ended(client)
    assert desk.calls == ["paid"]


@pytest.mark.parametrize("halt", ["pause", "abort"])
@pytest.mark.parametrize("at_most_once", [False, True])
async def test_a_halt_starts_no_queued_call_and_leaves_none_in_doubt(
    cluster, desk, halt, at_most_once
):
    cluster.circuits = {"main": {"B": batch(ACT | {"at_most_once": at_most_once}, degree=5)}}
    cluster.settings = {"functions": {"act": {"queue": "heavy"}}}
    desk.hold(0, 1)
    await cluster.worker(["default"], act=Desk().act)
    await cluster.worker(["heavy"], concurrency=2, act=desk.act)
    client = await cluster.client(act=Desk().act)
    client.grace = 3600
    started = await client.start("main", over(range(8)))
    await desk.begun(0, 1)
    halting = asyncio.create_task(getattr(client, halt)(started.id))
    await until(lambda: query(client, "SELECT 1 FROM executions WHERE halt IS NOT NULL"))
    desk.let_go()
    assert (await halting).status == {"pause": "paused", "abort": "aborted"}[halt]
    items = await client.items(started.id)
    assert [item.status for item in items[:2]] == ["success", "success"]
    assert (desk.calls, [item.index for item in items if item.in_doubt]) == ([0, 1], [])
    await (client.unpause if halt == "pause" else client.start_retry)(started.id)
    await all_have_ended(client)
    assert desk.counts == dict.fromkeys(range(8), 1)
    client.grace = 0


async def test_on_end_starts_once_for_each_execution(cluster, desk):
    main = {"$circuit": {"on_end": {"circuit_id": "alert"}}, "Act": call("$.id")}
    cluster.circuits = {"main": main, "alert": {"Act": call("$.execution.id")}}
    desk.fail(*range(5))
    _, client = await two_workers_and_a_client(cluster, desk)
    ids = [(await client.start("main", {"id": number})).id for number in range(5)]
    await all_have_ended(client)
    assert desk.counts == dict.fromkeys([*range(5), *ids], 1)
