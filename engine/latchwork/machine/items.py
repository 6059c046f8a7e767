"""How a batch starts, resumes and undoes one item."""

from collections import deque
from dataclasses import dataclass, field

from msgspec.structs import replace

from latchwork.machine import addresses, flow, repair
from latchwork.machine.core import Machine
from latchwork.machine.frames import BatchFrame, Entry, ItemRef, PathFrame
from latchwork.machine.scope import FrameScope, holder_of, select
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Batch, Json


@dataclass(slots=True)
class Sweep:
    """What a running batch keeps in memory only."""

    read_to: int
    entries: deque[Entry] = field(default_factory=deque)
    surroundings: tuple[dict[str, Json], Json] | None = None


def sweep_of(machine: Machine, batch: BatchFrame) -> Sweep:
    if (sweep := machine.scratch.get(batch.address)) is None:
        sweep = machine.scratch[batch.address] = Sweep(batch.cursor)
    assert isinstance(sweep, Sweep)
    return sweep


def start(machine: Machine, batch: BatchFrame, state: Batch, entry: Entry) -> None:
    item = entry.frame
    if item is None:
        address = addresses.below(batch.address, entry.index)
        item = PathFrame(
            address, batch.address, batch.level + 1, f"{batch.seed}.{entry.index}", batch.circuit,
            batch.state, batch.depth, ItemRef(address, entry.index, entry.key), entry.value,
            machine.now, role="item", input=entry.value, phase="unprepared",
        )  # fmt: skip
        batch.running += 1
        if machine.plan.target is not None:
            repair.correct(machine, item)
        machine.open(item)
    else:
        machine.reopen(item, mend_only=False)
    if item.phase != "unprepared":
        return
    if state.parameters is not None and not item.supplied:
        item.entered_at = machine.now
        try:
            item.data = item.input = _payload(machine, batch, state, item)
        except StateError as error:
            machine.record(item, "entered", item.data)
            flow.end_in_error(machine, item, machine.pack_error(error, item.state))
            return
    item.phase = "enter"


def undo(machine: Machine, item: PathFrame) -> None:
    packer = machine.packer
    payload, result = packer.unpack(item.input), packer.unpack(item.output or b"null")
    payload = payload if isinstance(payload, dict) else {"payload": payload}
    machine.reopen(item, mend_only=True)
    item.role, item.data = "undo", packer.pack(payload | {"result": result}, limited=False)
    item.output = item.mending = None
    item.done = item.mend_only = item.redo = False
    item.flaws = 0
    flow.begin_visit(item)


def _payload(machine: Machine, batch: BatchFrame, state: Batch, item: PathFrame) -> bytes:
    assert state.parameters is not None
    sweep = sweep_of(machine, batch)
    if sweep.surroundings is None:
        # The path may have moved on since, so the batch's own copy of the input is read.
        visit = replace(holder_of(machine, batch), data=batch.data, entered_at=batch.entered_at)
        selected, scope = select(machine, visit, state)
        sweep.surroundings = (selected if isinstance(selected, dict) else {}, scope.whole)
    around, whole = sweep.surroundings
    data = around | machine.packer.unpack(item.data)
    return machine.packer.pack(state.parameters(data, FrameScope(machine, item, whole)))
