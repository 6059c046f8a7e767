import os
import sys

import pytest

from tests.cli.harness import batch

START = "2027-03-01T09:00"


@pytest.fixture
def inbox(world):
    world.schedules(it="circuit = 'echo'; on_file = 'inbox/*'")
    (world.path / "inbox").mkdir()
    return world.path / "inbox"


async def after(world, seconds):
    """The files that have run, so many seconds from now."""
    await world.clock.sleep_until(world.clock.now() + seconds)
    return [each.input["file"].removeprefix("inbox/") for each in await world.executions()]


async def test_a_file_runs_once_through_restarts_and_touches_and_again_with_new_content(
    world, inbox, journal
):
    async with world.server(START), world.server():
        (inbox / "a.csv").write_text("one")
        assert await after(world, 11) == ["a.csv"]
    (inbox / "b.csv").write_text("came while no server ran")
    async with world.server():
        os.utime(inbox / "a.csv", (1, 1))
        assert await after(world, 11) == ["a.csv", "b.csv"]
        (inbox / "a.csv").write_text("two")
        assert await after(world, 11) == ["a.csv", "b.csv", "a.csv"]


async def test_a_file_that_grows_is_not_taken_until_it_rests(world, inbox):
    async with world.server(START):
        (inbox / "a.csv").touch()
        assert await after(world, 21) == []
        for size in range(1, 6):
            (inbox / "a.csv").write_text("x" * size)
            os.utime(inbox / "a.csv", (1, 1))  # As a copy that keeps the time would.
            assert await after(world, 4) == []
        assert await after(world, 8) == ["a.csv"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells of a file's writers.")
async def test_a_file_whose_writer_stalls_is_not_taken_until_it_is_closed(world, inbox):
    async with world.server(START):
        with (inbox / "a.csv").open("w") as file:
            print("half", file=file, flush=True)
            assert await after(world, 31) == []
        assert await after(world, 4) == ["a.csv"]


async def test_unfinished_names_and_folders_are_passed_over(world, inbox):
    async with world.server(START):
        for name in (".a.csv.Xy12", "~$a.csv", "a.csv.part", "A.TMP"):
            (inbox / name).write_text("x")
        (inbox / "done").mkdir()
        assert await after(world, 11) == []
        (inbox / "a.csv.part").rename(inbox / "a.csv")
        assert await after(world, 11) == ["a.csv"]


async def test_what_a_new_schedule_finds_is_recorded_and_runs_only_when_touched(world, inbox):
    (inbox / "old.csv").write_text("x")
    async with world.server(START):
        assert await after(world, 11) == []
        os.utime(inbox / "old.csv", (1, 1))
        assert await after(world, 11) == ["old.csv"]
    assert [tick.outcome for tick in await world.ticks("it")] == ["skipped", "started"]


async def test_a_file_that_was_refused_runs_when_it_is_touched(world, inbox):
    world.circuit("echo", {"Echo": {"type": "broken"}})
    async with world.server(START):
        (inbox / "a.csv").write_text("x")
        assert await after(world, 11) == []
        world.circuit("echo", {"Echo": {"type": "pass"}})
        assert await after(world, 11) == []
        os.utime(inbox / "a.csv", (1, 1))
        assert await after(world, 11) == ["a.csv"]
    refused, started = await world.ticks("it")
    assert (refused.outcome, started.outcome) == ("refused", "started")
    assert "touch the file" in refused.reason


async def test_files_wait_their_turn_oldest_first_and_can_be_a_source(world, inbox):
    each = batch({"type": "circuit", "circuit_id": "nap"}, source={"file": "$.file"})
    del each["collection_path"]
    world.circuit("rows", {"Rows": each | {"parameters": {"hours": 0.01}}})
    world.schedules(it="circuit = 'rows'; on_file = 'inbox/**/*.csv'; missed = 'all'")
    (inbox / "deep").mkdir()
    for age, name in enumerate(["z.csv", "deep/[a] $.b.csv"]):
        (inbox / name).write_text("id\n1\n")
        os.utime(inbox / name, (age, age))
    async with world.server(START):
        assert await after(world, 21) == ["z.csv"]
        assert await after(world, 70) == ["z.csv", "deep/[a] $.b.csv"]
    assert [each.items.succeeded for each in await world.executions()] == [1, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name.")
async def test_a_name_that_is_not_text_is_refused_once(world, inbox):
    async with world.server(START):
        (inbox / os.fsdecode(b"caf\xe9.csv")).write_text("x")
        assert await after(world, 31) == []
    [tick] = await world.ticks("it")
    assert (tick.outcome, tick.subject) == ("refused", "inbox/caf\\xe9.csv")
