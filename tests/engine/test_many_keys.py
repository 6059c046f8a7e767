"""Batches that are large enough to have their keys sorted before they are written."""

import asyncio
import errno
import io
import random
import tempfile
from itertools import cycle, islice

import pytest

from latchwork import testing
from latchwork.runtime import collecting, key_sorting
from latchwork.runtime.key_sorting import KeySorter
from tests.engine.desk import ACT, keyed, over

SIZE = 8500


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
    ("first", "second"), [(5, 1500), (1100, 1900), (1100, 4400), (2500, 3500), (4100, 8499)]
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


async def test_a_source_that_goes_round_in_circles_is_refused():
    names, read = shuffled_names(), []

    def circling(payload):
        for name in islice(cycle(names), 20 * SIZE):
            read.append(name)
            yield name

    state = {
        "type": "batch",
        "source": {"function_id": "circling"},
        "collection_variable": "item",
        "key": "$.item",
        "bind": ACT,
    }
    functions = {"circling": circling, "act": print}
    async with testing.engine(circuits={"main": {"B": state}}, functions=functions) as engine:
        execution = await engine.run("main")
    assert execution.error["error_code"] == "DUPLICATE_KEY"
    assert len(read) < 3 * SIZE


class SmallFile(io.BytesIO):
    """Like a file on a disk that fills up, it takes the part of a write that fits."""

    def write(self, data):
        if (room := 30_000 - self.tell()) <= 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(data[:room])


@pytest.mark.parametrize("trouble", ["no folder", "no room"])
async def test_a_batch_does_without_its_temporary_file(
    desk, journal, monkeypatch, tmp_path, trouble
):
    if trouble == "no folder":
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    else:
        monkeypatch.setattr(key_sorting, "TemporaryFile", lambda **_: SmallFile())
    names = shuffled_names()
    async with desk.engine(journal, {"B": keyed(degree=500)}) as engine:
        execution = await engine.run("main", over(names))
        await assert_found(engine, execution.id, names)
    assert (execution.status, desk.calls) == ("success", names)
