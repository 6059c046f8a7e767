"""The live frames of one execution, and what every kind of frame does alike."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from latchwork.machine import addresses
from latchwork.machine.frames import (
    SUCCEEDED,
    AnyFrame,
    BatchFrame,
    Frame,
    FrameStatus,
    PathFrame,
    Plan,
)
from latchwork.machine.packing import Packer
from latchwork.machine.requests import Background, Invoke, Request, Settle, Timer
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Circuit, Json, State

# How many states are entered between commits, at most, when nothing else calls for one.
STEPS_PER_COMMIT = 2000


class Behaviour(Protocol):
    """What one kind of frame does. Each is a module."""

    def proceed(self, machine: "Machine", frame: Any) -> None:
        """Takes the next step from wherever the frame stands, also after a crash."""

    def reopen(self, machine: "Machine", frame: Any) -> None:
        """Readies an ended frame to go on. Its generation is still the old one."""

    def child_ended(self, machine: "Machine", frame: Any, child: Any) -> None: ...

    def expire(self, machine: "Machine", frame: Any) -> None: ...


@dataclass(frozen=True, slots=True)
class Setting:
    """What stays the same throughout an execution."""

    id: str
    chain: str
    generation: int
    circuit_id: str
    input: bytes
    plan: Plan
    circuits: Mapping[str, Circuit]
    context: Mapping[str, Json]  # The sections of `$$` that no frame changes.


@dataclass(slots=True)
class Tally:
    total: int = 0
    succeeded: int = 0
    failed: int = 0
    reverted: int = 0


@dataclass(frozen=True, slots=True)
class Ending:
    status: FrameStatus
    output: bytes | None = None
    error: bytes | None = None


@dataclass(slots=True)
class Effects:
    """What one commit must hold, and what may be done once it does."""

    frames: dict[str, Frame] = field(default_factory=dict)
    history: list[tuple[Any, ...]] = field(default_factory=list)
    last_recorded: bytes | None = None
    settled: list[Settle] = field(default_factory=list)
    abandoned: list[str] = field(default_factory=list)  # Batches whose entries are to go.
    backgrounds: list[Background] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    withdrawn: list[Request] = field(default_factory=list)


class Machine:
    def __init__(
        self, setting: Setting, packer: Packer, tally: Tally, kinds: Mapping[type, Behaviour]
    ) -> None:
        self.setting = setting
        self.plan = setting.plan
        self.packer = packer
        self.tally = tally
        self.now = 0.0
        self.frames: dict[str, AnyFrame] = {}
        self.children: dict[str, dict[str, AnyFrame]] = {}
        self.open_requests: dict[str, Request] = {}
        self.deadlines: dict[str, Timer] = {}
        self.scratch: dict[str, Any] = {}  # By frame: what can be worked out again after a crash.
        self.effects = Effects()
        self.ending: Ending | None = None
        self.steps_left = STEPS_PER_COMMIT
        self.around_chosen = {
            around for chosen in self.plan.chosen or () for around in addresses.lineage(chosen)
        }
        self._kinds = kinds
        self._agenda: deque[tuple[Callable[..., None], AnyFrame, AnyFrame | None]] = deque()

    def answer(self, request: Request, value: Any, now: float) -> None:
        """The one way in for events. A late or repeated one is dropped."""
        address = request.frame.address
        if self.open_requests.get(address) is request:
            del self.open_requests[address]
        elif self.deadlines.get(address) is request:
            del self.deadlines[address]
        else:
            return
        self.now = now
        self.effects.frames[address] = request.frame
        request.then(self, request.frame, value)

    def take_effects(self, now: float) -> Effects:
        """Runs until every live frame waits for a request or a child, so that it can be saved."""
        self._work_through_agenda(now)
        effects, self.effects = self.effects, Effects()
        self.steps_left = STEPS_PER_COMMIT
        return effects

    def ask(self, request: Request) -> None:
        self.open_requests[request.frame.address] = request
        self.effects.requests.append(request)

    def is_open(self, request: Request) -> bool:
        address = request.frame.address
        return self.open_requests.get(address) is request or self.deadlines.get(address) is request

    def idle_until(self) -> float | None:
        """The first timer's time, if timers are all that it waits for."""
        timers = []
        for request in self.open_requests.values():
            if not isinstance(request, Timer):
                return None
            timers.append(request.until)
        return min(timers + [timer.until for timer in self.deadlines.values()])

    def later(self, frame: AnyFrame) -> None:
        self._agenda.append((self._kinds[type(frame)].proceed, frame, None))

    def state_of(self, frame: Frame) -> State:
        return self.setting.circuits[frame.circuit].states[frame.state]

    def record(self, frame: PathFrame, event: str, *details: Any) -> None:
        effects = self.effects
        if details and type(details[0]) is bytes:
            # One state's output is the next one's input, so a repeat is written as None.
            if details[0] is effects.last_recorded:
                details = (None, *details[1:])
            else:
                effects.last_recorded = details[0]
        effects.history.append(
            (self.now, frame.address, frame.circuit, frame.state, event, frame.attempt, frame.item,
             details)
        )  # fmt: skip

    def pack_error(self, error: StateError, state: str) -> bytes:
        return self.packer.pack(error.to_json(state), limited=False)

    def restore(self, frame: AnyFrame) -> None:
        """Takes in a live frame. Its parent is here already."""
        self.frames[frame.address] = frame
        if frame.parent is not None:
            self.children.setdefault(frame.parent, {})[frame.address] = frame
        if frame.deadline is not None:
            self.set_deadline(frame, frame.deadline)

    def open(self, frame: AnyFrame) -> None:
        frame.generation = self.setting.generation
        self.restore(frame)
        self.later(frame)

    def reopen(self, frame: AnyFrame, *, mend_only: bool) -> None:
        """Lets an ended frame go on, and takes its outcome out of its parent's counts."""
        if frame.parent is not None:
            self._count(self.frames[frame.parent], frame, -1)
        frame.mend_only = mend_only
        self._kinds[type(frame)].reopen(self, frame)
        frame.status, frame.ended_at = "running", None
        self.open(frame)

    def close(self, frame: AnyFrame, status: FrameStatus | None = None) -> None:
        """Ends a frame that has no live children, and tells its parent."""
        self._retire(frame, status)
        if frame.parent is None:
            self.ending = Ending(frame.status, frame.output if frame.done else None, frame.error)
        else:
            parent = self.frames[frame.parent]
            self._agenda.append((self._kinds[type(parent)].child_ended, parent, frame))

    def set_deadline(self, frame: AnyFrame, moment: float | None) -> None:
        if (earlier := self.deadlines.pop(frame.address, None)) is not None:
            self.effects.withdrawn.append(earlier)
        frame.deadline = moment
        if moment is not None:
            timer = self.deadlines[frame.address] = Timer(frame, Machine._expire, moment)
            self.effects.requests.append(timer)

    def stop_work(self, frame: AnyFrame) -> bool:
        """Stops all that the frame waits for. True if an at_most_once call was cut short."""
        family = [frame]
        for member in family:
            family.extend(self.children.get(member.address, {}).values())
        cut_short = any(
            isinstance(request := self.open_requests.get(member.address), Invoke) and request.sent
            for member in family
        )
        for member in reversed(family[1:]):
            self._cancel(member)
        self._withdraw(frame)
        return cut_short

    def abort(self, now: float) -> None:
        """Needs no definitions, so any process can do it."""
        self._work_through_agenda(now)
        if self.ending is None:
            if (root := self.frames.get(addresses.ROOT)) is not None:
                self.stop_work(root)
                self._cancel(root)
            self.ending = Ending("aborted")

    def _work_through_agenda(self, now: float) -> None:
        self.now = now
        agenda, frames = self._agenda, self.frames
        while agenda:
            step, frame, child = agenda.popleft()
            if frames.get(frame.address) is frame:
                self.effects.frames[frame.address] = frame
                if child is None:
                    step(self, frame)
                else:
                    step(self, frame, child)

    def _expire(self, frame: AnyFrame, _: None) -> None:
        frame.deadline = None
        # It goes on the agenda, after children that have ended already were heard.
        self._agenda.append((self._kinds[type(frame)].expire, frame, None))

    def _cancel(self, frame: AnyFrame) -> None:
        if isinstance(frame, PathFrame) and not frame.mend_only:
            self.record(frame, "aborted")
        self._retire(frame, None)

    def _withdraw(self, frame: Frame) -> None:
        if (request := self.open_requests.pop(frame.address, None)) is not None:
            self.effects.withdrawn.append(request)

    def _retire(self, frame: AnyFrame, status: FrameStatus | None) -> None:
        address = frame.address
        if status is not None:
            frame.status = status
        elif frame.error is not None:
            frame.status = "failure"
        elif frame.done:
            frame.status = "partial" if frame.flawed else "success"
        else:
            frame.status = "aborted"
        frame.ended_at = self.now
        self._withdraw(frame)
        if frame.deadline is not None:
            self.set_deadline(frame, None)
        if isinstance(frame, BatchFrame) and frame.phase == "collect":
            self.effects.abandoned.append(address)
        del self.frames[address]
        self.children.pop(address, None)
        self.scratch.pop(address, None)
        self.effects.frames[address] = frame
        if frame.parent is not None:
            del self.children[frame.parent][address]
            self._count(self.frames[frame.parent], frame, 1)

    def _count(self, parent: AnyFrame, child: AnyFrame, change: int) -> None:
        self.effects.frames[parent.address] = parent
        if child.flawed:
            parent.flaws += change
        if not isinstance(parent, BatchFrame):
            return
        parent.running -= change
        if child.status in SUCCEEDED:
            parent.succeeded += change
            self.tally.succeeded += change
        elif child.status == "reverted":
            parent.reverted += change
            self.tally.reverted += change
        else:
            parent.failed += change
            self.tally.failed += change
            # Counted at once, so that no sibling's end can start another item first.
            if change > 0 and not child.mend_only:
                parent.sweep_failures += 1
                parent.block_failed = True
