"""How a batch starts one item."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from msgspec.structs import replace

from latchwork.machine import child_states, chunks, flow, overrides
from latchwork.machine.core import Machine
from latchwork.machine.frames import BatchFrame, Entry, PathFrame, new_item
from latchwork.machine.packed import size_of, total_size
from latchwork.machine.requests import Invoke, Page, Reopened
from latchwork.machine.scope import FrameScope, holder_of, select
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Batch, Json

_MOST_BYTES_AHEAD = 4 * 1024 * 1024


@dataclass(slots=True)
class Sweep:
    """What a running batch keeps in memory only."""

    read_to: int
    waiting: deque[Entry | Reopened] = field(default_factory=deque)
    is_on_agenda: bool = False
    surroundings: tuple[dict[str, Json], Json] | None = None


def sweep_of(machine: Machine, batch: BatchFrame) -> Sweep:
    sweep: Sweep | None = machine.scratch.get(batch.address)
    if sweep is None:
        sweep = machine.scratch[batch.address] = Sweep(batch.cursor)
    return sweep


def in_memory(machine: Machine) -> Iterator[object]:
    """Gives every record whose packed values the machine may yet unpack."""
    yield from machine.frames.values()
    yield from (it.earlier for it in machine.open_requests.values() if type(it) is Invoke)
    for sweep in machine.scratch.values():
        yield from sweep.waiting
    for calls in machine.item_calls.values():
        yield from ((call.entry, call.item) for call in calls)


def lightened(page: Page, least: int) -> Page:
    """Cuts short a page of large items, since all their values come into memory with it."""
    values = [it.value if isinstance(it, Entry) else it.frame.data or b"null" for it in page.items]
    if total_size(values) > _MOST_BYTES_AHEAD:
        for count, size in enumerate(accumulate(map(size_of, values[:-1])), 1):
            if size > _MOST_BYTES_AHEAD and count >= least:
                return Page(page.items[:count], page.items[count].index)
    return page


def start(machine: Machine, batch: BatchFrame, state: Batch, due: list[Entry | Reopened]) -> None:
    """Starts one item, or the records of one chunk."""
    frames = [_open(machine, batch, each) for each in due]
    first = frames[0]
    if isinstance(due[0], Reopened) and first.members is not None:
        members = [_open(machine, batch, Reopened(member)) for member in due[0].members]
        chunks.board(machine, batch, first, members)
    elif state.chunk_results is not None:
        chunks.form(machine, batch, state, frames)
    if first.phase != "unprepared" or first.detour is not None:
        return
    if first.overrides:
        overrides.apply(machine, first)
    if state.parameters is not None and not first.supplied:
        first.entered_at = machine.now
        try:
            first.data = prepare(machine, batch, state, first)
        except StateError as error:
            machine.record(first, "entered", first.data, first.lap)
            flow.end_in_error(machine, first, machine.fault(error, first.state))
            return
        first.input = first.data if first.members is None else first.input
    first.phase = "enter"


def prepare(machine: Machine, batch: BatchFrame, state: Batch, item: PathFrame) -> bytes:
    """What the batch's `parameters` make of an item."""
    assert state.parameters is not None
    sweep = sweep_of(machine, batch)
    if sweep.surroundings is None:
        # The path may have moved on since, so the batch's own copy of the input is read.
        visit = replace(holder_of(machine, batch), data=batch.data, entered_at=batch.entered_at)
        selected, scope = select(machine, visit, state)
        sweep.surroundings = (selected if isinstance(selected, dict) else {}, scope.whole)
    around, whole = sweep.surroundings
    own = machine.packer.unpack(item.data)
    data = around | own if isinstance(own, dict) else own
    return machine.packer.pack(state.parameters(data, FrameScope(machine, item, whole)))


def _open(machine: Machine, batch: BatchFrame, due: Entry | Reopened) -> PathFrame:
    if isinstance(due, Reopened):
        assert isinstance(due.frame, PathFrame)
        child_states.take_in(machine, due)
        return due.frame
    item = new_item(batch, due, machine.now)
    if batch.overrides and item.item is not None:
        item.overrides = item.corrections = overrides.for_item(batch.overrides, item.item)
    batch.running += 1
    machine.open(item)
    return item
