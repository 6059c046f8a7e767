"""Fills a journal with every scenario, and then kills its own process.

It runs on the release that wrote format 2, and uses that release's insides for schedules and jobs.
"""

import asyncio
import json
import os
import signal
import sys
from datetime import timedelta
from pathlib import Path

from going_on import DAY, ShiftedClock, read_ledger

from latchwork import Engine
from latchwork.schedules import ticks
from latchwork.schedules.definitions import read_schedules
from latchwork.schedules.scheduler import Scheduler

BEGINNING = 1748851200  # 2025-06-02T08:00Z
FAIL, HANG = ["fail"], ["hang"]

# Each is a circuit, and the troubles of its people. P is the person outside any batch.
ENDED = {
    "success": ("keyed", {}),
    "failure": ("pay_one", {"P": {"payslip": FAIL}}),
    "partial": ("payroll", {"E2": {"pay": FAIL}, "E3": {"payslip": FAIL}}),
    "partial_direct": ("payroll_direct", {"E2": {"pay": FAIL}}),
    "repaired": ("payroll", {"E2": {"payslip": ["fail", "return"]}}),
    "patched": ("payroll", {"E2": {"pay": FAIL}, "E3": {"pay": FAIL}}),
    "latest": ("revised", {"E2": {"pay": FAIL}, "E3": {"pay": ["fail", "return"]}}),
    "failure_after_fallback": ("order", {"P": {"ship": FAIL}}),
    "failure_after_refund": ("order_with_refund", {"P": {"ship": FAIL}}),
    "failure_after_check": ("order_with_check", {}),
    "doubt_in_item": ("payroll_once_in_time", {"E2": {"pay": HANG}, "E3": {"payslip": FAIL}}),
    "doubt_outside_items": ("pay_once_in_time", {"P": {"pay": HANG}}),
    "plain_timeout": ("pay_in_time", {"P": {"pay": HANG}}),
    "reverted_block": ("blocks", {"E5": {"pay": FAIL}}),
    "nested_partial": ("teams", {"E2": {"pay": FAIL}}),
    "killed_retry": (
        "payroll",
        {"E2": {"pay": ["fail", "hang"]}, "E3": {"pay": ["fail", "return"]}},
    ),
}
HALF_WAY = {"E3": {"pay": HANG}, "E4": {"payslip": HANG}}
BOTH_PAYING = {"E3": {"pay": HANG}, "E4": {"pay": HANG}}
UNFINISHED = {
    "aborted": ("payroll", HALF_WAY),
    "aborted_at_most_once": ("payroll_once", HALF_WAY),
    "killed_batch": ("payroll", HALF_WAY),
    "killed_batch_direct": ("payroll_direct", {"E3": {"pay": HANG}}),
    "killed_at_most_once": ("payroll_once", HALF_WAY),
    "killed_at_most_once_direct": ("payroll_once_direct", BOTH_PAYING),
    "killed_parallel": ("side_by_side", {"P": {"payslip": HANG}}),
    "timer": ("pay_then_wait", {}),
    "retry_delay": ("pay_patiently", {"P": {"pay": FAIL}}),
    "killed_block": ("blocks", {"E5": {"pay": HANG}}),
    "killed_undo": ("blocks", {"E1": {"refund": HANG}, "E3": {"pay": FAIL}}),
    "running_alone": ("one_at_a_time", {"P": {"pay": HANG}}),
    "queued": ("one_at_a_time", {}),
    "background": ("in_background", HALF_WAY),
    "large_value": ("payroll", HALF_WAY),
    "killed_nested": ("teams", {"E2": {"pay": FAIL}, "E5": {"pay": HANG}}),
}


def input_of(scenario, troubles):
    def person(name):
        extra = {"trouble": troubles[name]} if name in troubles else {}
        if scenario == "large_value" and name in ("P", "E3"):
            extra["notes"] = f"A long note about {name}. " * 100
        return {"scenario": scenario, "id": name, **extra}

    staff = [person(f"E{number}") for number in range(1, 7)]
    if "nested" in scenario:
        teams = [{"id": "T1", "staff": staff[:3]}, {"id": "T2", "staff": staff[3:]}]
        return {"person": person("P"), "teams": teams}
    return {"person": person("P"), "staff": staff}


class Stage:
    def __init__(self, engine, project):
        self.engine, self.project, self.ids = engine, project, {}

    async def start(self, scenario, circuit, troubles, **options):
        data = input_of(scenario, troubles)
        execution = await self.engine.start(circuit, data, name=scenario, here=True, **options)
        self.ids[scenario] = execution.id
        return execution.id

    async def until_still(self):
        seen = None
        while seen != (seen := len(read_ledger(self.project))):
            await asyncio.sleep(2)

    async def ended(self):
        engine, ids = self.engine, self.ids
        await engine.wait(await self.start("pruned", "keyed", {}))
        await engine.prune(timedelta(0))
        for scenario, (circuit, troubles) in ENDED.items():
            options = {}
            if scenario == "latest":
                options = {"circuit_id": circuit}
                circuit = json.loads((self.project / "circuits/payroll_direct.json").read_text())
            await engine.wait(await self.start(scenario, circuit, troubles, **options))
        await engine.retry(ids["repaired"])
        await engine.retry(ids["patched"], items=["E2"], patch={"person": {"account": "1002"}})
        await engine.retry(ids["latest"], latest=True)

    async def schedules(self, tasks):
        engine, inbox = self.engine, self.project / "inbox"

        async def pass_time(seconds):
            engine.clock.shift += seconds
            await asyncio.sleep(1)
            for execution in await engine.executions():
                if not execution.ended:
                    tasks.create_task(engine.wait(execution.id))
            await asyncio.sleep(1)

        def deliver(scenario, troubles):
            staff = input_of(scenario, troubles)["staff"]
            lines = "".join(json.dumps(person) + "\n" for person in staff)
            (inbox / f"{scenario}.jsonl").write_text(lines)

        await engine.wait(await self.start("given_up", "hopeless", {"P": {"pay": FAIL}}))
        inbox.mkdir()
        deliver("there_before", {})
        schedules, _ = read_schedules(engine.project.settings, ["note", "hopeless", "import"])
        await Scheduler(engine, self.project, tasks).adopt(schedules)
        deliver("killed_file", HALF_WAY)
        await pass_time(3 * DAY)
        await pass_time(10)
        deliver("queued_file", {})
        await pass_time(DAY)
        await pass_time(10)
        [imported] = await engine.executions(circuit="import")
        self.ids["killed_file"] = imported.id

    async def unfinished(self):
        for scenario, (circuit, troubles) in UNFINISHED.items():
            await self.start(scenario, circuit, troubles)
        await self.engine.start_retry(self.ids["killed_retry"], here=True)
        await self.until_still()
        await self.engine.abort(self.ids["aborted"])
        await self.engine.abort(self.ids["aborted_at_most_once"])

    async def jobs(self, tasks):
        from latchwork.cluster import handover

        # A worker leaves the jobs of a queue that it is not on, where a command would take them.
        tasks.create_task(self.engine.serve_forever(queues=["elsewhere"]))
        await asyncio.sleep(1)
        await self.start("call_jobs", "renders", {})
        data = input_of("execution_job", {})
        launch = self.engine.prepare("payroll", data, name="execution_job")
        await self.engine.journal.write(lambda session: handover.admit(session, launch))
        self.ids["execution_job"] = launch.id

    async def histories(self):
        def read(session):
            return {
                name: [tick.to_json() for tick in ticks.history(session, name, limit=100)]
                for name in ticks.turned_on(session)
            }

        return await self.engine.journal.read(read)


async def main(project, journal, summary):
    engine = Engine.from_project(project, journal=journal, clock=ShiftedClock(BEGINNING))
    async with engine, asyncio.TaskGroup() as tasks:
        stage = Stage(engine, project)
        await stage.ended()
        await stage.schedules(tasks)
        await stage.unfinished()
        if journal.startswith("postgresql:"):
            await stage.jobs(tasks)
        await stage.until_still()
        facts = {
            "killed_at": engine.clock.now(),
            "ids": stage.ids,
            "ticks": await stage.histories(),
        }
        summary.write_text(json.dumps(facts))
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])))
