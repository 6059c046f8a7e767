"""Batches that are large enough to have their keys sorted before they are written."""

import asyncio
import random
import tempfile

import pytest

from latchwork import JournalError
from latchwork.runtime import collecting, key_sorting
from latchwork.runtime.key_sorting import KeySorter
from tests.engine.desk import keyed, over

SIZE = 4500


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(collecting, "SORTS_KEYS_FROM", 1000)
    monkeypatch.setattr(key_sorting, "KEYS_PER_STRETCH", 1500)


def shuffled_names():
    names = [f"é{n}" for n in range(SIZE)]
    random.Random(1).shuffle(names)
    names[2000:3000] = sorted(names[2000:3000])  # One page is in order, between two that are not.
    return names


async def assert_found(engine, execution_id, names):
    for index in [*range(0, SIZE, 97), 999, 1000, SIZE - 1]:
        (item,) = await engine.items(execution_id, key=names[index])
        assert (item.index, item.output) == (index, names[index])


@pytest.mark.parametrize("size", [0, 1, 1499, 1500, 3000, 5250])
def test_the_sorter_gives_back_each_key_with_its_index_in_order(size):
    chance = random.Random(size)
    keys = [(b"%d" % chance.randrange(10 ** chance.randrange(5)), n) for n in range(size)]
    sorter, taken = KeySorter(), []
    for first in range(0, size, 750):
        sorter.add(keys[first : first + 750])
    while some := sorter.take(333):
        taken += some
    sorter.close()
    assert taken == sorted(keys)


async def test_keys_in_no_order_find_their_items_and_choose_a_retry(desk, journal):
    names = shuffled_names()
    desk.fail(names[1234], names[4321])
    async with desk.engine(journal, {"B": keyed(degree=500)}) as engine:
        first = await engine.run("main", over(names))
        assert desk.calls == names
        desk.mend()
        await engine.wait((await engine.retry(first.id, items=[names[4321]])).id)
        assert desk.calls == [names[4321]]
        await assert_found(engine, first.id, names)


@pytest.mark.parametrize(
    ("first", "second"), [(5, 1500), (1100, 1900), (1100, 4400), (2500, 3500), (3100, 4499)]
)
async def test_twins_are_found_wherever_they_lie(desk, journal, first, second):
    names = shuffled_names()
    names[second] = names[first]
    async with desk.engine(journal, {"B": keyed()}) as engine:
        execution = await engine.run("main", over(names))
    assert (execution.error["error_code"], desk.calls) == ("DUPLICATE_KEY", [])
    assert (
        f"index {first} and {second} share the key {names[first]!r}" in execution.error["message"]
    )


async def test_a_stop_while_the_keys_are_written_loses_none(desk, journal, monkeypatch):
    names, take, loop = shuffled_names(), KeySorter.take, asyncio.get_running_loop()
    half_written, takes = asyncio.Event(), []

    def take_without_end(sorter, most):
        takes.append(most)
        if len(takes) < 3:
            return take(sorter, most)
        loop.call_soon_threadsafe(half_written.set)
        return [(b"filler %d" % len(takes), 0)]

    with monkeypatch.context() as patch:
        patch.setattr(KeySorter, "take", take_without_end)
        async with desk.engine(journal, {"B": keyed(degree=500)}) as engine:
            started = await engine.start("main", over(names), here=True)
            await half_written.wait()
    async with desk.engine(journal, {"B": keyed(degree=500)}) as engine:
        assert (await engine.resume(started.id)).status == "success"
        await assert_found(engine, started.id, names)
    assert desk.calls == names


async def test_without_a_temporary_file_the_execution_stops_and_can_be_resumed(
    desk, journal, monkeypatch, tmp_path
):
    names = shuffled_names()
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
        async with desk.engine(journal, {"B": keyed(degree=500)}) as engine:
            started = await engine.start("main", over(names), here=True)
            with pytest.raises(JournalError, match="name another folder in TMPDIR"):
                await engine.wait(started.id)
    async with desk.engine(journal, {"B": keyed(degree=500)}) as engine:
        assert (await engine.resume(started.id)).status == "success"
    assert desk.calls == names
