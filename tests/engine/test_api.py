import asyncio
import json
from datetime import date
from importlib.metadata import version

import pytest

import latchwork
from latchwork import Engine, LatchworkError, NotFound, Refused, testing
from latchwork.project import Project
from tests.engine.desk import batch, over

DOUBLE = {"B": batch({"type": "function", "function_id": "double"}, output_path="$.results")}


def save(folder, **circuits):
    (folder / "circuits").mkdir(exist_ok=True)
    for name, circuit in circuits.items():
        text = circuit if isinstance(circuit, str) else json.dumps(circuit)
        (folder / "circuits" / f"{name}.json").write_text(text)


def says(word):
    return {"A": {"type": "pass", "result": word}}


def test_run_blocks_and_gives_the_execution():
    execution = latchwork.run(DOUBLE, over([1, 2]), functions={"double": lambda it: it["item"] * 2})
    assert (execution.status, execution.output, execution.error) == ("success", [2, 4], None)


async def test_run_works_where_a_loop_is_running_already():
    assert latchwork.run(says("hello")).output == "hello"


def test_bad_circuits_and_inputs_are_refused_before_anything_runs():
    with pytest.raises(Refused, match="double"):
        latchwork.run(DOUBLE, over([1]))
    with pytest.raises(Refused, match="input"):
        latchwork.run(says("hello"), {"n": float("nan")})


def test_input_may_be_null_or_python_values():
    echo = {"A": {"type": "pass"}}
    assert latchwork.run(echo, None).output is None
    assert latchwork.run(echo, {"on": date(2027, 3, 1)}).output == {"on": "2027-03-01"}


async def test_engines_share_nothing():
    one, two = (Engine({"main": DOUBLE}, {"double": lambda it, n=n: n}) for n in (1, 2))
    async with one, two:
        results = await asyncio.gather(one.run("main", over("a")), two.run("main", over("a")))
        assert [it.output for it in results] == [[1], [2]]
        with pytest.raises(NotFound):
            await one.get(results[1].id)


async def test_changing_the_input_after_the_start_changes_nothing():
    given = {"list": list(range(1000))}
    async with testing.engine(circuits={"main": {"W": {"type": "wait", "duration": 1}}}) as engine:
        started = await engine.start("main", given)
        given["list"].clear()
        started.input["list"].clear()
        assert len((await engine.wait(started.id)).output["list"]) == 1000


async def test_an_engine_that_is_not_open_says_so():
    with pytest.raises(LatchworkError, match="async with"):
        await Engine().run(says("hello"))


async def test_resuming_without_the_functions_is_refused_and_loses_nothing(tmp_path):
    journal, began = tmp_path / "journal.db", asyncio.Event()

    async def hang(payload):
        began.set()
        await asyncio.Event().wait()

    async with Engine({"main": DOUBLE}, {"double": hang}, journal=journal) as engine:
        started = await engine.start("main", over([1]))
        await began.wait()
    async with Engine(journal=journal) as engine:
        with pytest.raises(Refused, match="double"):
            await engine.resume(started.id)
    async with Engine({}, {"double": lambda it: 2}, journal=journal) as engine:
        assert (await engine.resume(started.id)).output == [2]


async def test_edits_are_seen_and_a_refreshed_project_keeps_the_last_good_version(tmp_path):
    save(tmp_path, main={"Sub": {"type": "circuit", "circuit_id": "sub"}}, sub=says("one"))
    async with Engine.from_project(tmp_path) as engine:
        assert (await engine.run("main")).output == "one"
        save(tmp_path, sub=says("second"))
        assert (await engine.run("main")).output == "second"
        save(tmp_path, sub="{")
        with pytest.raises(Refused, match=r"circuits/sub\.json"):
            await engine.run("main")
        assert [problem.file for problem in engine.project.refresh()] == ["circuits/sub.json"]
        assert (await engine.run("main")).output == "second"


@pytest.mark.parametrize("name", ["mian", "../outside", "a\0b", "x" * 5000])
def test_an_id_names_only_a_circuit_of_the_project(tmp_path, name):
    save(tmp_path, main=says("hello"))
    (tmp_path / "outside.json").write_text(json.dumps(says("outside")))
    with pytest.raises(NotFound, match="There is no circuit"):
        Project.load(tmp_path).definitions(name)


def test_stand_ins_replace_a_projects_functions_and_webhooks(tmp_path):
    save(
        tmp_path,
        main={
            "A": {"type": "function", "function_id": "fetch", "next": "W"},
            "W": {"type": "wait", "duration": 86400 * 365, "next": "B"},
            "B": {"type": "webhook", "webhook_id": "bank"},
        },
    )
    execution = testing.run(
        "main",
        project=tmp_path,
        functions={"fetch": lambda payload: {"amount": 5}},
        webhooks={"bank": lambda request: {"paid": request.json["amount"]}},
    )
    assert execution.output == {"paid": 5}
    assert not (tmp_path / ".latchwork").exists()


def test_a_file_runs_in_its_own_project(tmp_path):
    save(tmp_path, main={"C": {"type": "circuit", "circuit_id": "double"}}, double=DOUBLE)
    source = "import latchwork\n@latchwork.function\ndef double(it): return it['item'] * 2"
    (tmp_path / "functions.py").write_text(source)
    file = tmp_path / "circuits" / "main.json"
    assert [latchwork.run(it, over([2])).output for it in (file, str(file))] == [[4], [4]]
    assert not (tmp_path / ".latchwork").exists()


def test_a_record_reads_by_key_as_its_json_does():
    execution = latchwork.run(DOUBLE, over([1]), functions={"double": len})
    assert (execution["status"], execution.items["succeeded"]) == ("success", 1)


def test_functions_in_a_list_are_refused_with_the_right_form():
    with pytest.raises(Refused, match="must map each id"):
        latchwork.run(DOUBLE, functions=[len])


def test_the_package_tells_its_version():
    assert latchwork.__version__ == version("latchwork")
