"""The engine: starts, resumes, repairs and aborts executions."""

import asyncio
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias

import anyio

from latchwork.assembly import open_runtime
from latchwork.errors import Conflict, LatchworkError, Problem, Refused
from latchwork.journal import executions, ownership, pruning, views
from latchwork.journal.database import Session
from latchwork.journal.executions import Launch
from latchwork.journal.journal import Journal
from latchwork.project import Project, Source, default_journal
from latchwork.reader import Reader
from latchwork.records import Execution
from latchwork.runtime import launches, retries, retry_plans
from latchwork.runtime.definitions import load_pinned
from latchwork.runtime.retry_plans import Wishes
from latchwork.runtime.runtime import Duties, Runtime
from latchwork_bindings.clock import Clock
from latchwork_circuits.errors import StateError
from latchwork_circuits.loading import Known
from latchwork_circuits.values import from_python

CircuitLike: TypeAlias = str | Path | Source
Location: TypeAlias = str | os.PathLike[str]
Functions: TypeAlias = Mapping[str, Callable[..., Any]]
NOT_GIVEN: Any = object()  # None is a JSON value, so it cannot stand for an absent one.


class Engine(Reader):
    """Use it with `async with`. Leaving stops cleanly, and what has not ended can be resumed."""

    def __init__(
        self,
        circuits: Mapping[str, Source] | Project | None = None,
        functions: Functions | None = None,
        *,
        journal: Location | None = None,
        settings: Mapping[str, Any] | None = None,
        clock: Clock | None = None,
    ) -> None:
        """`settings` has the shape of latchwork.toml. Without `journal`, it is kept in memory."""
        if not isinstance(circuits, Project):
            circuits = Project.in_memory(circuits or {}, functions or {}, settings or {})
        self.project = circuits
        self.clock = clock or Clock()
        self._location = journal
        self._opened: Runtime | None = None
        self._closing: asyncio.Task[None] | None = None

    @classmethod
    def from_project(
        cls,
        project: Location | Project,
        *,
        journal: Location | None = None,
        clock: Clock | None = None,
    ) -> Self:
        """The journal defaults to LATCHWORK_JOURNAL, or else to the project's own."""
        if not isinstance(project, Project):
            project = Project.load(project)
        own = project.directory and default_journal(project.directory)
        return cls(
            project, journal=journal or os.environ.get("LATCHWORK_JOURNAL") or own, clock=clock
        )

    async def __aenter__(self) -> Self:
        if self._opened is None or self._closing is not None:
            self._opened = open_runtime(self.project, self._location, self.clock)
            self._closing = None
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self, grace: float = 0.0) -> None:
        """Starts no more calls, lets running ones end for up to `grace` seconds, and commits."""
        if self._opened is None:
            return
        if self._closing is None:
            self._closing = asyncio.create_task(_close(self._opened, grace))
        elif not grace:
            for run in self._opened.runs.values():
                run.leave()
        with anyio.CancelScope(shield=True):
            await asyncio.shield(self._closing)

    @property
    def runtime(self) -> Runtime:
        if self._opened is None:
            raise LatchworkError("The engine is not open. Use it in `async with engine:`.")
        return self._opened

    @property
    def journal(self) -> Journal:
        return self.runtime.journal

    def prepare(
        self,
        circuit: CircuitLike,
        input: object = NOT_GIVEN,
        *,
        name: str | None = None,
        key: str | None = None,
        origin: str = "python",
        circuit_id: str | None = None,
    ) -> Launch:
        """Checks a start without making it, for a caller that admits it in its own transaction."""
        definitions = self.project.definitions(circuit, circuit_id)
        runtime = self.runtime
        runtime.remember(definitions.digest, definitions.circuits)
        return launches.first(
            definitions,
            {} if input is NOT_GIVEN else input,
            name=name,
            key=key,
            origin=origin,
            context=runtime.context,
            now=self.clock.now(),
        )

    async def start(
        self,
        circuit: CircuitLike,
        input: object = NOT_GIVEN,
        *,
        name: str | None = None,
        key: str | None = None,
        origin: str = "python",
        circuit_id: str | None = None,
        here: bool = False,
    ) -> Execution:
        """Returns once the execution is recorded. `circuit` is an id, a Path or a definition.

        On PostgreSQL it goes to a worker, if one is up, unless `here` keeps it in this process.
        """
        launch = self.prepare(
            circuit, input, name=name, key=key, origin=origin, circuit_id=circuit_id
        )
        return await self._launch(launch, here)

    async def run(
        self,
        circuit: CircuitLike,
        input: object = NOT_GIVEN,
        *,
        name: str | None = None,
        key: str | None = None,
        origin: str = "python",
        circuit_id: str | None = None,
    ) -> Execution:
        """Starts it and waits. Joining one that a dead process left resumes it."""
        launch = self.prepare(
            circuit, input, name=name, key=key, origin=origin, circuit_id=circuit_id
        )
        execution_id, _ = await self.runtime.steward.start(launch, here=True)
        return await self.wait(execution_id)

    async def wait(self, execution_id: str) -> Execution:
        """Until it and its background batches end. Takes over those whose process has died."""
        runtime = self.runtime
        if execution_id not in runtime.runs:
            await self.get(execution_id, data=False)
        row = await runtime.until_ended(execution_id)
        if row is not None and not row.backgrounds:
            return views.describe(row, runtime.packer_for(row.chain))
        unfinished = partial(ownership.unfinished_family, execution_id=execution_id)
        while family := await self.journal.read(unfinished):
            await asyncio.gather(*(runtime.until_ended(member.id) for member in family))
        return await self.get(execution_id)

    async def resume(self, execution_id: str) -> Execution:
        """Goes on with what a dead process left, and waits for its end."""
        return await self.wait(execution_id)

    async def orphans(self) -> list[Execution]:
        """What dead or stopped processes left unfinished, oldest first."""
        ids = await self.runtime.steward.orphans()
        return await self.journal.read(lambda s: [views.execution(s, it, data=False) for it in ids])

    async def abort(self, execution_id: str) -> Execution:
        """Stops it and its background batches, whichever process runs them."""
        await self.get(execution_id, data=False)
        await self.runtime.steward.abort(execution_id)
        return await self.get(execution_id)

    async def prepare_retry(
        self,
        execution_id: str,
        *,
        items: Iterable[object] = (),
        patch: object = None,
        result: object = NOT_GIVEN,
        latest: bool = False,
        origin: str = "python",
    ) -> Launch:
        """Like `prepare`. If the latest retry still runs or has succeeded, admitting joins it."""
        wishes = Wishes(
            [str(name) for name in ([items] if isinstance(items, str) else items)],
            None if patch is None else _json("patch", patch),
            None if result is NOT_GIVEN else _json("result", result),
            latest,
        )
        return await retries.prepare(
            self.runtime, execution_id, wishes, origin, self.project.definitions
        )

    async def start_retry(
        self,
        execution_id: str,
        *,
        items: Iterable[object] = (),
        patch: object = None,
        result: object = NOT_GIVEN,
        latest: bool = False,
        origin: str = "python",
        here: bool = False,
    ) -> Execution:
        """Like `retry`, but returns once the new execution is recorded."""
        launch = await self.prepare_retry(
            execution_id, items=items, patch=patch, result=result, latest=latest, origin=origin
        )
        retry = await self._launch(launch, here)
        if retry.id != launch.id and (items or patch is not None or result is not NOT_GIVEN):
            raise Conflict(f"The retry {retry.id} began first, so this one was not made.")
        return retry

    async def retry(
        self,
        execution_id: str,
        *,
        items: Iterable[object] = (),
        patch: object = None,
        result: object = NOT_GIVEN,
        latest: bool = False,
        origin: str = "python",
    ) -> Execution:
        """Runs again only what did not succeed, as a new execution, and waits for its end.

        `items` chooses by key or id. `patch` corrects the failed state's input, `result` stands in
        for its work, and `latest` uses the circuits as they are now.
        """
        retry = await self.start_retry(
            execution_id,
            items=items,
            patch=patch,
            result=result,
            latest=latest,
            origin=origin,
            here=True,
        )
        return await self.wait(retry.id)

    async def not_rerun(self, execution_id: str) -> list[str]:
        """The states after a batch, which a retry of this partial execution leaves alone."""

        def read(session: Session) -> list[str]:
            row = executions.get(session, execution_id)
            circuits = load_pinned(views.pinned(session, row.definitions), Known())
            return retry_plans.not_rerun(session, row, circuits)

        return await self.journal.read(read)

    async def prune(self, older_than: timedelta) -> int:
        """Deletes executions that ended that long ago, with all their retries. Keys are kept."""
        cutoff = self.clock.now() - older_than.total_seconds()
        deleted, after = 0, 0
        while True:
            some = partial(pruning.prune_some, ended_before=cutoff, after=after)
            count, last = await self.journal.write(some)
            deleted += count
            if last is None:
                return deleted
            after = last

    async def serve_forever(
        self, *, queues: Collection[str] | None = None, concurrency: int = 20
    ) -> None:
        """Also drives what other processes left, and whatever comes due, until it is cancelled.

        On PostgreSQL this process is then a worker on those `queues`, or on all, and makes up to
        `concurrency` calls of each queued function at once.
        """
        await self.runtime.steward.serve(Duties(queues, concurrency))
        await asyncio.Event().wait()

    def nudge(self) -> None:
        """Call it after admitting a launch yourself."""
        self.runtime.steward.nudge()

    async def _launch(self, launch: Launch, here: bool) -> Execution:
        execution_id, row = await self.runtime.steward.start(launch, here)
        if row is None:
            return await self.get(execution_id)
        return views.describe(row, self.runtime.packer_for(row.chain))


async def _close(runtime: Runtime, grace: float) -> None:
    try:
        await runtime.close(grace)
    finally:
        await runtime.journal.close()


def _json(field: str, value: object) -> bytes:
    try:
        return from_python(value)
    except StateError as error:
        raise Refused([Problem(error.message, field=field)]) from None
