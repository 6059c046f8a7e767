"""Plays one scenario: starts it, resumes it after each mishap, and repairs it as a person would."""

import asyncio
from collections import Counter
from functools import partial
from itertools import compress

from latchwork.errors import JournalError, LatchworkError, Refused
from tests.simulation.accounts import audit
from tests.simulation.processes import (
    Disk,
    Process,
    Timing,
    VirtualClock,
    VirtualLoop,
    made_up_surroundings,
)
from tests.simulation.reference import Reference, Undetermined
from tests.simulation.world import HEALED, World

MISHAPS = ("dies before", "dies after", "fails before", "fails after", "is stopped")
_MOST_ROUNDS = 60
_MOST_SECONDS = 600  # Of the loop's made-up time.


def play(scenario, folder, *, timing=0, mishaps=None, share=0.0, meddling=False):
    """`mishaps` is by number of commit, and `share` of the others get one at random.

    With `meddling`, a person also aborts, chooses items, corrects them, and edits the circuits.
    Gives a count of what happened.
    """
    stage = Stage(scenario, folder, timing, mishaps or {}, share, meddling)
    try:
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            runner.get_loop().set_exception_handler(stage.note_stray_error)
            with made_up_surroundings(
                runner.get_loop(), stage.timing, meddling and scenario.seed % 2
            ):
                runner.run(stage.play())
    except Exception as error:
        error.add_note(f"{scenario.seed=} {timing=} {mishaps=} {share=} {meddling=}")
        error.add_note(f"in round {stage.world.round}; breaches so far: {stage.world.breaches}")
        raise
    finally:
        stage.disk.discard()
    return stage.seen


def _without_messages(value):
    if isinstance(value, list):
        return [_without_messages(part) for part in value]
    if isinstance(value, dict):
        return {name: _without_messages(part) for name, part in value.items() if name != "message"}
    return value


class Stage:
    def __init__(self, scenario, folder, timing, mishaps, share, meddling):
        self.scenario, self.folder = scenario, folder
        self.circuits = scenario.circuits
        self.timing = Timing(f"{scenario.seed} {timing}")
        self.clock = VirtualClock()
        self.world = World(scenario, self.timing, self.clock)
        self.disk = Disk()
        self.seen = Counter()
        self._mishaps, self._share, self._meddling = mishaps, share, meddling
        self._reference = None if meddling else Reference(scenario)
        self._processes = []
        self._audits = {}

    def note_stray_error(self, _, context):
        if not isinstance(context.get("exception"), JournalError):
            self.world.breaches.append(str(context))

    def next_mishap(self):
        self.seen["commits"] += 1
        mishap = self._mishaps.get(self.seen["commits"])
        if self.world.round <= HEALED + 1 and self.timing.random() < self._share:
            mishap = self.timing.choice(MISHAPS)
        if mishap:
            self.seen[mishap] += 1
        return mishap

    async def play(self):
        try:
            async with asyncio.timeout(_MOST_SECONDS):
                self._reader = (await self._new_process()).engine
                self._driver = await self._new_process()
                await self._run_and_repair()
        finally:
            for process in self._processes:
                await process.bury()
        assert not self.world.breaches, self.world.breaches

    async def _run_and_repair(self):
        first = await self._insist(lambda it: it.start("main", self.scenario.input, key="once"))
        await self._see_through(first.id)
        while unrepaired := [
            it
            for it in await self._reader.executions()
            if it.status != "success" and it.retried_by is None
        ]:
            self.world.round += 1
            stuck = [(it.id, it.state, it.status, it.error) for it in self._left_of(unrepaired[0])]
            assert self.world.round < _MOST_ROUNDS, (
                f"no retry repairs {unrepaired[0].error} {stuck}"
            )
            for execution in unrepaired:
                await self._see_through(await self._retry(execution))
        for execution_id, earlier in self._audits.items():
            assert await audit(self._reader, execution_id) == earlier
        starts = [it for it in await self._reader.executions() if it.key and not it.retry_of]
        assert len(starts) == 1

    async def _new_process(self):
        self._processes.append(process := await Process(self).open())
        return process

    async def _insist(self, command):
        """Gives a command until a process lives to finish it."""
        while True:
            if self._driver.dead:
                await self._driver.bury()
                self._notice_unknown_outcomes()
                await asyncio.sleep(self.timing.latency(0.1))
                self._driver = await self._new_process()
            driver = self._driver
            task = driver.spawn(command(driver.engine))
            await asyncio.wait([task, driver.died], return_when=asyncio.FIRST_COMPLETED)
            if driver.dead:
                continue
            if driver.engine.runtime.stopping:
                await driver.died
                continue
            try:
                return task.result()
            except JournalError:
                self._notice_unknown_outcomes()
                if self.timing.random() < 0.5:
                    driver.die()

    def _notice_unknown_outcomes(self):
        with self.disk.reading() as session:
            if session.rows("SELECT 1 FROM sent_marks WHERE result IS NULL"):
                self._reference = None

    async def _see_through(self, execution_id):
        aborting = None
        if self._meddling and self.world.round <= HEALED + 1 and self.timing.random() < 0.4:
            aborting = asyncio.create_task(self._abort(execution_id))
        rival = None
        if self._meddling and self.timing.random() < 0.3:
            rival = await self._new_process()
            rival.spawn(rival.engine.serve_forever())
            rival.spawn(rival.engine.resume(execution_id))
        execution = await self._insist(lambda engine: engine.resume(execution_id))
        if aborting is not None:
            await aborting
            await self._insist(lambda engine: engine.resume(execution_id))
        if rival is not None:
            await rival.bury()
        assert not self.world.breaches, self.world.breaches
        self.seen.update({execution.status: 1, "reverted": execution.items.reverted})
        for each in await self._reader.executions():
            if each.id not in self._audits:
                self._audits[each.id] = await audit(self._reader, each.id)
                self._check_items(*self._audits[each.id])
        self._compare(execution)
        self.world.made = set()

    def _check_items(self, execution, items, batches):
        for batch in batches:
            state = self.scenario.states[batch.state]
            own = [item for item in items if item.id.rpartition(".")[0] == batch.id]
            done = [item.status in ("success", "partial") for item in own]
            if "block_size" in state and batch.status != "aborted":
                size = state["block_size"]
                blocks = [set(done[start : start + size]) for start in range(0, len(own), size)]
                assert {True, False} not in blocks, f"a block of {batch} is half done"
            undone_around = any("undo" in it for it in self.scenario.states.values())
            if state["bind"]["type"] == "function" and (
                "." not in batch.id[2:] or not undone_around
            ):
                for item in compress(own, done):
                    assert self.world.stands(item.input["at"]), f"{item} was never done"

    async def _abort(self, execution_id):
        await asyncio.sleep(self.timing.random() * self.timing.choice([0.02, 0.1, 0.5]))
        process = self._driver if self.timing.random() < 0.5 else await self._new_process()
        if process.dead:
            return
        task = process.spawn(process.engine.abort(execution_id))
        await asyncio.wait([task, process.died], return_when=asyncio.FIRST_COMPLETED)
        if not process.dead and not isinstance(task.exception(), LatchworkError):
            assert task.result().ended
            children = await self._reader.executions(parent=execution_id)
            self.world.aborted |= {execution_id, *(child.id for child in children)}
        if process is not self._driver:
            await process.bury()

    def _compare(self, execution):
        try:
            expected = self._reference and self._reference.play(self.world.round)
        except Undetermined:
            expected = self._reference = None
        if expected is None:
            return
        error = execution.error or {}
        found = {
            "status": execution.status,
            "items": execution.items.to_json(),
            "calls": self.world.made,
            "output": _without_messages(execution.output),
            "error": {name: error.get(name) for name in ("state", "error_type", "error_code")},
        }
        for name, value in expected.items():
            differing = found[name] ^ value if name == "calls" else (found[name], value)
            assert found[name] == value, f"{name} differs from the reference's: {differing}"
        self.seen["compared"] += 1

    async def _retry(self, execution):
        wishes, left = {}, self._left_of(execution)
        if self.world.round > HEALED and self.world.round % 2:
            # By now, only calls whose outcome is unknown can be in the way.
            self._reference = None
            states = await self._stopped_at(execution)
            wishes["items"] = [item.id for item in left] + states
            self._name([item.input.get("at") for item in left] + states)
        elif self._meddling and self.timing.random() < 0.5:
            chosen = self.timing.sample(left, min(len(left), self.timing.randint(0, 2)))
            wishes["items"] = [item.id for item in chosen]
            self._name(item.input.get("at") for item in chosen)
            if self.timing.random() < 0.4:
                wishes["patch"] = {"corrected": self.world.round}
                self.world.corrections += 1
        if self._meddling and self.world.round > self.scenario.seed % 6:
            wishes["latest"] = True
            if self.circuits is self.scenario.circuits:
                self.circuits = self.scenario.without_deadlines()
                self._driver.die()
        try:
            return await self._insist(partial(self._retry_once, execution.id, wishes))
        except Refused:
            assert "patch" in wishes
            return await self._insist(partial(self._retry_once, execution.id, {}))

    def _left_of(self, execution):
        return [item for item in self._audits[execution.id][1] if item.status != "success"]

    def _name(self, names):
        self.world.named |= dict.fromkeys(names, self.world.round)

    async def _retry_once(self, execution_id, wishes, engine):
        begun = (await engine.get(execution_id)).retried_by
        return begun or (await engine.start_retry(execution_id, **wishes)).id

    async def _stopped_at(self, execution):
        """The at_most_once states that a retry may name."""
        accepted = []
        for name, state in self.scenario.states.items():
            if state.get("at_most_once"):
                try:
                    await self._reader.prepare_retry(execution.id, items=[name])
                except Refused:
                    continue
                accepted.append(name)
        return accepted
