"""The engine: starts executions, waits for them, and repairs them."""

import asyncio
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias, TypedDict, TypeVar, Unpack

import anyio

from latchwork.assembly import open_runtime
from latchwork.errors import Conflict, LatchworkError, Problem, Refused
from latchwork.journal import definitions, executions, keys, ownership, pruning, views
from latchwork.journal.admission import Launch, withdraw
from latchwork.journal.audit import system_user
from latchwork.journal.database import Session
from latchwork.journal.executions import ExecutionRow, Sequel, plan_from
from latchwork.messenger import Messenger
from latchwork.project import Project, Source, default_journal
from latchwork.records import Execution
from latchwork.repair import dismissing, retries, survey
from latchwork.repair.chain import Chain, Circuits
from latchwork.repair.plan import RetryPlan
from latchwork.repair.wishes import NOT_GIVEN, RetryOptions, Wishes, checked_note, wishes_of
from latchwork.runtime import launches
from latchwork.runtime.definitions import Definitions
from latchwork.runtime.runtime import Duties, Runtime
from latchwork_bindings.clock import Clock
from latchwork_circuits.values import encode

__all__ = ["NOT_GIVEN", "CircuitLike", "Engine", "Functions", "Location", "StartOptions"]

T = TypeVar("T")
CircuitLike: TypeAlias = str | Path | Source
Location: TypeAlias = str | os.PathLike[str]
Functions: TypeAlias = Mapping[str, Callable[..., Any]]
GRACE = 10.0


class StartOptions(TypedDict, total=False):
    name: str | None
    key: str | None
    again: bool  # Run it although its key was used.
    pause_after: int | None  # Start only this many items of a batch, and then pause.
    by: str | None
    origin: str
    circuit_id: str | None  # For a circuit that is given as a definition.
    file_digests: Mapping[str, str]  # Of source files, to be compared if the key was used.


class Engine(Messenger):
    """Use it with `async with`. Leaving stops cleanly, and what has not ended can be resumed."""

    grace = GRACE  # The seconds that running calls get, when it closes or aborts.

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

    async def close(self, grace: float | None = None) -> None:
        """Starts no more calls, lets running ones end for up to `grace` seconds, and commits."""
        if self._opened is None:
            return
        grace = self.grace if grace is None else grace
        if self._closing is None:
            self._closing = asyncio.create_task(_close(self._opened, grace))
        elif not grace:
            self._opened.end_grace()
        with anyio.CancelScope(shield=True):
            await asyncio.shield(self._closing)

    @property
    def runtime(self) -> Runtime:
        if self._opened is None:
            raise LatchworkError("The engine is not open. Use it in `async with engine:`.")
        return self._opened

    def prepare(
        self, circuit: CircuitLike, input: object = NOT_GIVEN, **options: Unpack[StartOptions]
    ) -> Launch:
        """Checks a start without making it, for a caller that admits it in its own transaction."""
        return self._preparation(circuit, input, options)()

    async def start(
        self,
        circuit: CircuitLike,
        input: object = NOT_GIVEN,
        *,
        here: bool = False,
        **options: Unpack[StartOptions],
    ) -> Execution:
        """Returns once the execution is recorded. `circuit` is an id, a Path or a definition.

        On PostgreSQL it goes to a worker, if one is up, unless `here` keeps it in this process.
        """
        return await self._launch(await self._prepared(circuit, input, options), here)

    async def run(
        self, circuit: CircuitLike, input: object = NOT_GIVEN, **options: Unpack[StartOptions]
    ) -> Execution:
        """Starts it and waits. Joining one that a dead process left resumes it."""
        return await self._see_through(await self._prepared(circuit, input, options))

    async def wait(self, execution_id: str) -> Execution:
        """Until it has ended or is paused, with its background batches and its `on_end`.

        It takes over those whose process has died.
        """
        runtime = self.runtime
        if execution_id not in runtime.runs:
            await self.get(execution_id, data=False)
        row = await runtime.until_ended(execution_id)
        if row is not None and not (
            row.backgrounds or row.is_open or row.is_test or _has_more(row)
        ):
            return views.describe(row, runtime.packer_for(row.chain))
        unfinished = partial(ownership.still_going, execution_id=execution_id)
        while others := await self.journal.read(unfinished):
            await asyncio.gather(*map(runtime.until_ended, others))
        return await self.get(execution_id)

    async def resume(self, execution_id: str, *, by: str | None = None) -> Execution:
        """Goes on after a pause, or with what a dead process left, and waits as `wait` does."""
        await self.unpause(execution_id, by=by)
        return await self.wait(execution_id)

    async def withdraw(self, execution_id: str) -> bool:
        """Ends an execution that is still queued, so that it does not run later."""
        now = self.clock.now()
        return await self.journal.write(partial(withdraw, execution_id=execution_id, now=now))

    async def orphans(self) -> list[Execution]:
        """What dead or stopped processes left unfinished, oldest first. None of it is paused."""
        ids = await self.runtime.steward.orphans()
        return await self.journal.read(lambda s: [views.execution(s, it, data=False) for it in ids])

    async def plan_retry(self, execution_id: str, **options: Unpack[RetryOptions]) -> RetryPlan:
        """What `retry` would do with the same options. Nothing is changed."""

        def joined(latest: ExecutionRow) -> RetryPlan:
            stands = "has repaired it already" if latest.ended_at else "has not ended"
            raise Conflict(f"The retry {latest.id} {stands}, so there is nothing to plan.")

        wishes = wishes_of(**options)
        return await self._with_retry(
            execution_id, wishes, "python", None, retries.Retry.plan, joined
        )

    async def prepare_retry(
        self,
        execution_id: str,
        *,
        origin: str = "python",
        by: str | None = None,
        **options: Unpack[RetryOptions],
    ) -> Launch:
        """Like `prepare`. If the latest retry still runs or has succeeded, admitting joins it."""
        wishes = wishes_of(**options)
        return await self._with_retry(
            execution_id, wishes, origin, by, retries.Retry.launch, Launch
        )

    async def start_retry(
        self,
        execution_id: str,
        *,
        origin: str = "python",
        by: str | None = None,
        here: bool = False,
        **options: Unpack[RetryOptions],
    ) -> Execution:
        """Like `retry`, but returns once the new execution is recorded."""
        launch = await self.prepare_retry(execution_id, origin=origin, by=by, **options)
        return await self._launch(launch, here)

    async def retry(
        self,
        execution_id: str,
        *,
        origin: str = "python",
        by: str | None = None,
        **options: Unpack[RetryOptions],
    ) -> Execution:
        """Goes on with only what did not succeed, as a new execution, and waits for its end."""
        launch = await self.prepare_retry(execution_id, origin=origin, by=by, **options)
        return await self._see_through(launch)

    async def not_rerun(self, execution_id: str) -> list[str]:
        """The states after a batch, which a retry of this partial execution leaves alone."""

        def read(session: Session) -> list[str]:
            row = executions.get(session, execution_id)
            return survey.not_rerun(Chain(session, row, partial(self._pinned_circuits, session)))

        return await self.journal.read(read)

    async def dismiss(
        self,
        execution_id: str,
        *,
        note: str,
        items: Iterable[object] = (),
        item_ids: Iterable[str] = (),
        by: str | None = None,
    ) -> Execution:
        """Closes these items, or else the whole chain, unrepaired. Gives its latest execution."""
        if not (checked_note(note) or "").strip():
            raise Refused([Problem("Say why it will not be repaired.", field="note")])
        named = wishes_of(items=items, item_ids=item_ids).instructions
        close = partial(dismissing.dismiss, execution_id=execution_id, named=named, note=note)
        latest = await self.journal.write(
            partial(close, by=by or system_user(), now=self.clock.now())
        )
        return await self.get(latest)

    async def prune(self, older_than: timedelta) -> "Pruned":
        """Deletes chains that ended that long ago, unless they are open. Their keys are kept."""
        journal, now = self.journal, self.clock.now()
        cutoff, deleted, kept_open = now - older_than.total_seconds(), 0, 0
        after: int | None = 0
        while after is not None:
            struck = await journal.write(
                partial(pruning.strike_some, ended_before=cutoff, after=after)
            )
            deleted, kept_open, after = (
                deleted + struck.deleted,
                kept_open + struck.kept_open,
                struck.last,
            )
            while await journal.write(pruning.clear_some):
                await journal.reclaim()
        await journal.write(partial(pruning.finish, ended_before=cutoff, now=now))
        await journal.reclaim(last=True)
        return Pruned(deleted, kept_open)

    async def take_up_work(
        self, *, queues: Collection[str] | None = None, concurrency: int = 20
    ) -> None:
        """From now until it closes, also drives what other processes left, and whatever comes due.

        On PostgreSQL this process is then a worker on those `queues`, or on all, and makes up to
        `concurrency` calls of each queued function at once.
        """
        await self.runtime.steward.serve(Duties(queues, concurrency))

    async def serve_forever(
        self, *, queues: Collection[str] | None = None, concurrency: int = 20
    ) -> None:
        """Takes up work, and waits until it is cancelled."""
        await self.take_up_work(queues=queues, concurrency=concurrency)
        await asyncio.Event().wait()

    def nudge(self) -> None:
        """Call it after admitting a launch yourself."""
        self.runtime.steward.nudge()

    def _preparation(
        self, circuit: CircuitLike, given: object, options: StartOptions
    ) -> Callable[[], Launch]:
        """What is left to do reads nothing that changes, so a thread may do it."""
        if unknown := options.keys() - StartOptions.__optional_keys__:
            raise TypeError(f"There is no option {min(unknown)!r} for a start.")
        origin = options.get("origin", "python")
        bundle, sequels = self._with_sequels(circuit, options.get("circuit_id"), origin == "draft")
        webhooks = (it.request for it in self.project.settings.webhooks.values())
        start = launches.Start(
            name=options.get("name"),
            key=options.get("key"),
            origin=origin,
            by=options.get("by") or _default_name(origin),
            again=options.get("again", False),
            pause_after=options.get("pause_after"),
            file_digests=options.get("file_digests", {}),
            reads_previous=any(it.reads_previous for it in bundle.circuits.values())
            or any(b"$$.previous" in encode(dict(it)) for it in webhooks),
        )
        given, context = {} if given is NOT_GIVEN else given, self.runtime.context
        return partial(launches.first, bundle, sequels, given, start, context, self.clock.now())

    async def _prepared(self, circuit: CircuitLike, given: object, options: StartOptions) -> Launch:
        launch = self._preparation(circuit, given, options)()
        if launch.row.key is None or launch.given.again:
            return launch

        def files_read_before(session: Session) -> dict[str, str]:
            return keys.files_of(session, keys.holder_of(session, launch.row) or "", results=False)

        paths = await self.journal.read(files_read_before)
        found = {path: await self.runtime.outside.file_digest(path) for path in paths}
        digests = {path: digest for path, digest in found.items() if digest is not None}
        return replace(launch, given=replace(launch.given, file_digests=digests))

    def _with_sequels(
        self, circuit: CircuitLike, circuit_id: str | None, is_test: bool
    ) -> tuple[Definitions, tuple[Sequel, ...]]:
        """The circuits of `on_end` are pinned with the rest, so no later edit can lose a notice."""
        bundle = self.project.definitions(circuit, circuit_id)
        endings = bundle.circuits[bundle.circuit_id].on_end
        if endings is None:
            default = () if is_test else self.project.settings.on_end
            endings = tuple(it for it in default if it.circuit_id != bundle.circuit_id)
        circuits = dict(bundle.circuits)
        for ending in endings:
            if ending.circuit_id not in circuits:
                circuits = {**self.project.definitions(ending.circuit_id).circuits, **circuits}
        if len(circuits) > len(bundle.circuits):
            bundle = Definitions.of(bundle.circuit_id, {**bundle.circuits, **circuits})
        self.runtime.pinned.remember(bundle)
        sequels = [
            Sequel(it.circuit_id, it.statuses, circuits[it.circuit_id].max_running)
            for it in endings
        ]
        return bundle, tuple(sequels)

    def _pinned_circuits(self, session: Session, row: ExecutionRow) -> Circuits:
        body = partial(definitions.body_of, session, row.definitions)
        return self.runtime.pinned.to_read(row.definitions, body)

    async def _with_retry(
        self,
        execution_id: str,
        wishes: Wishes,
        origin: str,
        by: str | None,
        use: Callable[[retries.Retry], T],
        join: Callable[[ExecutionRow], T],
    ) -> T:
        edited, now = None, self.clock.now()
        if wishes.latest:
            row = await self.journal.read(partial(executions.get, execution_id=execution_id))
            bundle, sequels = self._with_sequels(row.circuit_id, None, bool(row.is_test))
            sequels = sequels if row.origin != "on_end" else ()
            edited = retries.Edited(bundle.digest, bundle.body, bundle.circuits, sequels)

        def read(session: Session) -> T:
            latest = retries.latest_to_retry(session, execution_id, wishes)
            if retries.is_joined(latest):
                return join(latest)
            if edited is None:  # It is refused now if the project has lost something that it calls.
                body = partial(definitions.body_of, session, latest.definitions)
                self.runtime.pinned.to_run(latest.definitions, body)
            circuits_of = partial(self._pinned_circuits, session)
            asker = retries.Asker(by or _default_name(origin), origin, now, circuits_of)
            return use(retries.Retry(session, latest, wishes, asker, edited))

        return await self.journal.read(read)

    async def _launch(self, launch: Launch, here: bool) -> Execution:
        execution_id, row = await self.runtime.steward.start(launch, here)
        if row is None or row.generation:
            return await self.get(execution_id)
        return views.describe(row, self.runtime.packer_for(row.chain))

    async def _see_through(self, launch: Launch) -> Execution:
        try:
            execution_id, _ = await self.runtime.steward.start(launch, here=True)
            return await self.wait(execution_id)
        except asyncio.CancelledError:
            if launch.row.max_running is not None and launch.acts and not self.runtime.stopping:
                with anyio.CancelScope(shield=True):
                    await self.withdraw(launch.id)
            raise


class Pruned(int):
    """How many executions were deleted. `kept_open` counts the open chains, which were kept."""

    kept_open: int

    def __new__(cls, deleted: int, kept_open: int) -> Self:
        pruned = super().__new__(cls, deleted)
        pruned.kept_open = kept_open
        return pruned


def _has_more(row: ExecutionRow) -> bool:
    return bool(plan_from(row.plan).sequels)


def _default_name(origin: str) -> str:
    return "schedule" if origin == "schedule" else system_user()


async def _close(runtime: Runtime, grace: float) -> None:
    try:
        await runtime.close(grace)
    finally:
        await runtime.journal.close()
