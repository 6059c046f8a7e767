"""The short way for an item that is one plain call, and succeeds at its first try.

Such an item never gets a stored frame: the journal keeps its start and its result by the page. At
any other outcome it is given its frame, and goes on like every other item.
"""

from latchwork.machine import calls, items
from latchwork.machine.core import Machine
from latchwork.machine.effects import Progress
from latchwork.machine.frames import BatchFrame, CallRecord, Entry, PathFrame
from latchwork.machine.requests import Invoke
from latchwork.machine.scope import FrameScope
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Batch, CallState

# One line of history stands for the items that ended within this many seconds of each other.
_SAME_MOMENT = 0.001


def suits(batch: BatchFrame, state: Batch) -> bool:
    is_plain_call = isinstance(state.bind, CallState) and not state.bind.at_most_once
    return is_plain_call and not (state.block_size or state.chunk_results or batch.overrides)


def start(machine: Machine, batch: BatchFrame, state: Batch, entries: list[Entry]) -> None:
    bind, now, generation = state.bind, machine.now, machine.facts.generation
    assert isinstance(bind, CallState)
    unframed, text = items.sweep_of(machine, batch).unframed, machine.packer.text
    record = CallRecord(generation=generation)
    started: list[PathFrame] = []
    indexes: list[int] = []
    for entry in entries:
        item = items.new_item(batch, entry, now)
        item.phase, item.attempt, item.generation, item.call = "work", 1, generation, record
        payload = item.data
        try:
            if state.parameters is not None:
                payload = item.data = item.input = items.prepare(machine, batch, state, item)
            if bind.parameters is not None:
                payload = calls.payload_of(machine, item, bind)
        except StateError:
            # The ordinary way meets the same error, and fails the item with it.
            items.start(machine, batch, state, [entry])
            continue
        unframed[entry.index] = item
        started.append(item)
        indexes.append(entry.index)
        machine.ask(Invoke(item, _answered, bind, text(payload), record))
    if not started:
        return
    batch.running += len(started)
    batch.unframed_from = next(iter(unframed))
    inputs = None if state.parameters is None else [item.input for item in started]
    _progress_of(machine, batch).started.append((now, indexes, inputs))
    machine.record(started[0], "items entered", indexes)


def give_frame(machine: Machine, item: PathFrame) -> None:
    """Turns a plain item into one with a stored frame, unless it is one already."""
    if item.address not in machine.frames:
        assert item.item is not None and item.parent is not None
        del machine.scratch[item.parent].unframed[item.item.index]
        machine.restore(item)
        machine.effects.frames[item.address] = item


def give_frames(machine: Machine, batch: BatchFrame) -> None:
    for item in [*items.sweep_of(machine, batch).unframed.values()]:
        give_frame(machine, item)


def _answered(machine: Machine, item: PathFrame, answer: tuple[Invoke, bytes | StateError]) -> None:
    request, outcome = answer
    if (
        item.address in machine.frames
        or type(outcome) is not bytes
        or (request.state.fail_when is not None and not _passes(machine, request, outcome))
    ):
        give_frame(machine, item)
        calls.answered(machine, item, answer)
        return
    assert item.item is not None and item.parent is not None
    batch, index = machine.frames[item.parent], item.item.index
    assert isinstance(batch, BatchFrame)
    sweep: items.Sweep = machine.scratch[batch.address]
    del sweep.unframed[index]
    batch.running -= 1
    batch.succeeded += 1
    machine.tally.succeeded += 1
    progress = _progress_of(machine, batch)
    progress.succeeded.append(index)
    progress.outputs.append(machine.packer.adopt(outcome))
    _log_success(machine, item, index)
    if not sweep.is_on_agenda:
        sweep.is_on_agenda = batch.has_called = True
        machine.later(batch)


def _passes(machine: Machine, request: Invoke, result: bytes) -> bool:
    assert request.state.fail_when is not None
    try:
        scope = FrameScope(machine, request.frame)
        return not request.state.fail_when(machine.packer.unpack(result), scope)
    except StateError:
        return False


def _progress_of(machine: Machine, batch: BatchFrame) -> Progress:
    if (progress := machine.effects.progress.get(batch.address)) is None:
        progress = machine.effects.progress[batch.address] = Progress()
    return progress


def _log_success(machine: Machine, item: PathFrame, index: int) -> None:
    if history := machine.effects.history:
        time, _, _, _, event, _, _, details = history[-1]
        if (
            event == "items succeeded"
            and machine.now - time < _SAME_MOMENT
            and details[1] is item.parent
        ):
            details[0].append(index)
            return
    machine.record(item, "items succeeded", [index], item.parent)
