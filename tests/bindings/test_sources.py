import asyncio
import hashlib
import os
import sqlite3
import threading
import tracemalloc
from contextlib import aclosing, closing
from decimal import Decimal

import pytest

from latchwork_bindings.sources import json_files
from latchwork_circuits.values import encode, pretty
from tests.bindings.calling import Attempt, failure, gather_pages

VALUES = [
    {"a": 'x],"\\ é😀'},
    10**30,
    Decimal("1.5000000000000000000001e+300"),
    None,
    [[], {}],
    -0.5,
]


@pytest.fixture
def read(outside_with, tmp_path):
    def read_file(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return gather_pages(outside_with().read_file(name, options))

    return read_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_json_files_keep_every_value(read, encoding):
    lines = "\r\n\r\n".join(encode(value).decode() for value in VALUES)
    assert await read("a.JSONL", lines.encode(encoding)) == VALUES
    assert await read("a.data", pretty(VALUES).encode(encoding), format="json") == VALUES
    assert await read("a.json", " [ ] ".encode(encoding)) == []


async def test_an_array_reads_alike_wherever_a_block_ends(read, monkeypatch):
    for size in range(1, 60):
        monkeypatch.setattr(json_files, "BLOCK", size)
        assert await read("a.json", encode(VALUES * 3)) == VALUES * 3


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.jsonl", '1\n\n{"a": NaN}\n', "a.jsonl, line 3: not valid JSON at column 7: NaN"),
        ("a.jsonl", "1\n" + "[" * 300 + "]" * 300, "line 2: "),
        ("a.jsonl", "[1, 2]\n", '"format": "json"'),
        (
            "a.json",
            "[\r" + "1,\r" * 50_000 + " {'a': 1}]",
            "line 50002: not valid JSON at column 3",
        ),
        ("a.json", '[1,\n{"a":\n\n tru}]', "line 4: "),
        ("a.json", "[1,\n2", "line 2: it ends before"),
        ("a.json", '[1,\n"2', "line 2: "),
        ("a.json", "[1\n2]", "line 2: a comma"),
        ("a.json", "[1]\n[2]", "line 2: there is more text"),
        ("a.json", "[" * 100_000, "nested more than 200"),
        ("a.json", "[" + "9" * 5000 + "]", "digits"),
        ("a.json", '{"a": 1}', '"format": "jsonl"'),
        ("a.dat", "1", '"format"'),
    ],
    ids=lambda value: repr(value)[:20],
)
async def test_a_broken_file_is_refused_with_its_place(read, name, text, expected):
    error = await failure(read(name, text))
    assert error.code == "BAD_SOURCE"
    assert expected in error.message


async def test_only_the_project_and_its_data_dirs_are_read(
    outside_with, tmp_path, tmp_path_factory
):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "a.jsonl").write_text("1")
    (tmp_path / "link.jsonl").symlink_to(elsewhere / "a.jsonl")
    paths = [str(elsewhere / "a.jsonl"), f"../{elsewhere.name}/a.jsonl", "link.jsonl"]
    for path in [*paths, "../missing.csv", ".latchwork/a.csv", "latchwork.toml", ".ENV"]:
        error = await failure(gather_pages(outside_with().read_file(path, {})))
        assert error.code == "SOURCE_FORBIDDEN"
    allowed = outside_with(data_dirs=[f"../{elsewhere.name}"])
    assert [await gather_pages(allowed.read_file(path, {})) for path in paths] == [[1]] * 3


async def test_a_kept_copy_is_read_under_the_name_of_its_source(outside_with, tmp_path_factory):
    copy = tmp_path_factory.mktemp("kept") / "0123"
    copy.write_text("a;b\n1;2\n")
    pages = outside_with().read_file("gone.csv", {}, str(copy))
    assert await gather_pages(pages) == [{"a": "1", "b": "2"}]


async def test_only_a_file_that_may_be_read_has_a_digest(outside_with, tmp_path):
    for name in ("a.csv", ".env"):
        (tmp_path / name).write_text("abc")
    os.mkfifo(tmp_path / "pipe.csv")
    paths = ["a.csv", ".env", "pipe.csv", "missing.csv"]
    digests = [await outside_with().file_digest(path) for path in paths]
    assert digests == [hashlib.sha256(b"abc").hexdigest(), None, None, None]


async def test_what_is_no_file_is_refused_without_waiting(outside_with, tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    for path, words in [("pipe.csv", "not a file"), ("pip.csv", "'pipe.csv'?"), ("\0", "name")]:
        error = await failure(gather_pages(outside_with().read_file(path, {})))
        assert (error.code, words in error.message) == ("BAD_SOURCE", True)


async def test_a_file_that_is_still_being_written_is_refused(outside_with, tmp_path):
    (tmp_path / "a.jsonl").write_text("1\n" * 2000)
    pages = outside_with().read_file("a.jsonl", {})
    await anext(pages)
    with (tmp_path / "a.jsonl").open("a") as file:
        file.write("2\n")
    assert "changed while" in (await failure(gather_pages(pages))).message


@pytest.mark.parametrize(
    ("name", "start", "row", "end"),
    [
        ("a.csv", "a,b\n", "1,%s\n", ""),
        ("a.jsonl", "", '"%s"\n', ""),
        ("a.json", "[", '"%s",', "1]"),
    ],
)
async def test_memory_does_not_grow_with_the_file(outside_with, tmp_path, name, start, row, end):
    (tmp_path / name).write_text(start + row % ("x" * 4000) * 5000 + end)
    pages, count = outside_with().read_file(name, {}), 0
    tracemalloc.start()
    try:
        async for page in pages:
            count += len(page)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count >= 5000
    assert peak < 8_000_000


def blocking_source(payload):
    with closing(sqlite3.connect(":memory:")) as database:  # It refuses any other thread.
        row = {}
        for number in range(payload):
            row["n"] = database.execute("select ?", [number]).fetchone()[0]
            yield row


async def async_source(payload):
    for number in range(payload):
        yield {"n": number}


async def async_list(payload):
    return [{"n": number} for number in range(payload)]


@pytest.mark.parametrize("source", [blocking_source, async_source, async_list])
async def test_a_function_gives_its_items_in_pages(outside_with, source):
    pages = [it async for it in outside_with({"s": source}).read_function("s", Attempt(b"2500"))]
    assert [item for page in pages for item in page] == [{"n": number} for number in range(2500)]
    assert len(pages) == 3


async def test_a_generator_that_goes_wrong_says_how(outside_with):
    async def raising(payload):
        yield 1
        raise KeyError("cursor")

    functions = {"a": raising, "b": lambda p: iter([1, object()]), "c": lambda p: {"k": 1}}
    outside = outside_with(functions)
    errors = [await failure(gather_pages(outside.read_function(it, Attempt()))) for it in "abc"]
    assert [error.code for error in errors] == ["KeyError", "NOT_JSON", "BAD_SOURCE"]
    assert "Item 2" in errors[1].message


async def test_a_generator_that_is_left_early_is_closed(outside_with):
    closed = []

    def endless(payload):
        try:
            while True:
                yield 1
        finally:
            closed.append(True)

    async with aclosing(outside_with({"s": endless}).read_function("s", Attempt())) as pages:
        await anext(pages)
    assert closed == [True]


async def test_a_hung_generator_holds_up_neither_the_loop_nor_an_abort(outside_with):
    entered, release = threading.Event(), threading.Event()

    def hanging(payload):
        entered.set()
        yield release.wait()

    task = asyncio.create_task(
        gather_pages(outside_with({"s": hanging}).read_function("s", Attempt()))
    )
    await asyncio.to_thread(entered.wait)
    task.cancel()
    await asyncio.wait([task])
    release.set()
    assert task.cancelled()
