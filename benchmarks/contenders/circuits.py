"""The jobs as Latchwork circuits."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from benchmarks.calls import Ready, Setting
from benchmarks.jobs import CALLS_PER_EXECUTION, DEGREE, Job, RunFailed
from latchwork import Engine, Execution

ITEMS_READ_BACK = 1000  # From each end of a batch.


def circuit_for(job: Job) -> dict[str, Any]:
    call = {"type": "function", "function_id": "add_one"}
    if job.call == "webhook":
        call = {"type": "webhook", "webhook_id": "add_one"}
    step = call | {"parameters": {"n": "$.n"}, "result_path": "$.n"}
    batch = {"type": "batch", "degree": DEGREE, "bind": call, "result_path": "$.report"}
    match job.shape:
        case "batch":
            return {"Each": batch | {"collection_path": "$.numbers", "collection_variable": "n"}}
        case "file" | "resume":
            rows = {"source": {"file": "$.file"}, "collection_variable": "row", "key": "$.row.id"}
            return {"Each": batch | rows | {"parameters": {"n": "$.row.n"}}}
        case "executions":
            names = [f"Call {number}" for number in range(CALLS_PER_EXECUTION)]
            following = zip(names, [*names[1:], "End"], strict=True)
            return {name: step | {"next": after} for name, after in following}
        case _:
            again = {"condition": "$.n < $.turns", "next": "Call"}
            return {
                "$circuit": {"max_transitions": 2 * job.size + 10},
                "Call": step | {"start": True, "next": "Again?"},
                "Again?": {"type": "branch", "branches": [again], "next": "End"},
            }


def write_rows(path: Path, size: int) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps({"id": f"E{n:07}", "n": n}) + "\n" for n in range(size))


async def audit_items(engine: Engine, execution: Execution, size: int) -> None:
    if (execution.items.total, execution.items.succeeded) != (size, size):
        raise RunFailed(f"The journal counts {execution.items}, not {size:,} successes.")
    count = min(size, ITEMS_READ_BACK)
    items = await engine.items(execution.id, limit=count)
    indexes = list(range(count))
    if items and size > count:
        batch_id = items[0].id.rpartition(".")[0]
        items += await engine.items(execution.id, after=f"{batch_id}.{size - count - 1}")
        indexes += range(size - count, size)
    if [(item.status, item.output) for item in items] != [("success", n + 1) for n in indexes]:
        raise RunFailed("The journal does not hold each item's result.")


@asynccontextmanager
async def prepare(setting: Setting) -> AsyncIterator[Ready]:
    job = setting.job
    rows = setting.directory / "rows.jsonl"
    if job.shape in ("file", "resume") and not rows.exists():
        write_rows(rows, job.size)
    # Random, so that compression could not hide copies of it.
    unused = {"unused": os.urandom(job.field_bytes // 2).hex()} if job.field_bytes else {}
    settings: dict[str, Any] = {"data_dirs": [str(setting.directory)]}
    if job.call == "webhook":
        settings["webhooks"] = {"add_one": {"url": setting.url}}
    engine = Engine(
        {"job": circuit_for(job)},
        {"add_one": setting.calls.function(job)},
        journal=setting.journal,
        settings=settings,
    )
    latest: Execution

    async def execute(input: dict[str, Any], key: str | None = None) -> Any:
        nonlocal latest
        latest = await engine.run("job", input | unused, key=key)
        if latest.status != "success":
            raise RunFailed(f"It ended as {latest.status}: {latest.error or latest.items}")
        return latest.output

    async def run(size: int) -> list[int]:
        match job.shape:
            case "batch":
                return list((await execute({"numbers": list(range(size))}))["report"]["results"])
            case "file" | "resume":  # By the key, a second process joins the first's execution.
                return [(await execute({"file": str(rows)}, key="rows"))["report"]["succeeded"]]
            case "executions":
                outputs = await asyncio.gather(*(execute({"n": n}) for n in range(size)))
                return [output["n"] for output in outputs]
            case _:
                return [(await execute({"n": 0, "turns": size}))["n"]]

    async def audit() -> None:
        recorded = await engine.get(latest.id)
        if (recorded.status, recorded.output) != ("success", latest.output):
            raise RunFailed("The journal does not hold the execution's output.")
        if recorded.output.get("unused") != unused.get("unused"):
            raise RunFailed("The unused field was not carried to the end.")
        if job.shape in ("batch", "file", "resume"):
            await audit_items(engine, recorded, job.size)

    async with engine:
        yield Ready(run, lambda: engine.journal.commits, audit)
