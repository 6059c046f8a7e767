"""The short way for an item that is one plain call, and succeeds at its first try.

Such an item never gets a stored frame: the journal keeps its start and its result by the page. At
any other outcome it is given its frame, and goes on like every other item.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from latchwork.machine import calls, items
from latchwork.machine.core import Machine
from latchwork.machine.effects import Progress
from latchwork.machine.frames import BatchFrame, CallRecord, Entry, Frame, PathFrame
from latchwork.machine.packed import any_linked
from latchwork.machine.packing import LARGE
from latchwork.machine.requests import Invoke, Request
from latchwork.machine.scope import FrameScope
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Batch, CallState

# One line of history stands for the items that ended within this many seconds of each other.
_SAME_MOMENT = 0.001
_index_of, _payload_of = attrgetter("entry.index"), attrgetter("payload")


def suits(batch: BatchFrame, state: Batch) -> bool:
    is_plain_call = isinstance(state.bind, CallState) and not state.bind.at_most_once
    return is_plain_call and not (state.block_size or state.chunk_results or batch.overrides)


def start(machine: Machine, batch: BatchFrame, state: Batch, entries: list[Entry]) -> None:
    bind, now = state.bind, machine.now
    assert isinstance(bind, CallState)
    record = CallRecord(generation=machine.facts.generation)
    asked = [Invoke(batch, _answered, bind, it.value, record, 1, it, now) for it in entries]
    if state.parameters is not None or bind.parameters is not None:
        asked = [call for call in asked if _prepare(machine, batch, state, call)]
    if not asked:
        return
    if any_linked(map(_payload_of, asked)):
        for call in asked:
            call.payload = machine.packer.text(call.payload)
    under_way = machine.item_calls.setdefault(batch.address, {})
    under_way.update(dict.fromkeys(asked))
    machine.effects.requests += asked
    batch.running += len(asked)
    batch.unframed_from = _index_of(next(iter(under_way)))
    indexes = [*map(_index_of, asked)]
    inputs = None if state.parameters is None else [call.caller().input for call in asked]
    _progress_of(machine, batch).started.append((now, indexes, inputs))
    machine.record(asked[0].caller(), "items entered", indexes)


def hear(machine: Machine, answers: Iterable[tuple[Request, Any, float]]) -> None:
    """Gives answers to the machine in order, each with its time.

    The plain successes of one batch that follow each other are taken together.
    """
    done: list[tuple[Invoke, bytes]] = []
    batch, since = None, 0.0
    for request, value, now in answers:
        if not (
            request.then is _answered
            and request.is_open
            and type(value[1]) is bytes
            and (value[0].state.fail_when is None or _passes(machine, *value))
        ):
            if done:
                _take_results(machine, done, since)
            done, batch = [], None
            machine.answer(request, value, now)
            continue
        if request.frame is not batch or now - since >= _SAME_MOMENT:
            if done:
                _take_results(machine, done, since)
            done, batch, since = [], request.frame, now
        request.is_open = False
        done.append(value)
    if done:
        _take_results(machine, done, since)


def give_frame(machine: Machine, call: Invoke) -> PathFrame:
    """Gives the call's own frame. A plain item becomes one with a stored frame."""
    item = call.caller()
    if call.frame is not item:
        _forget(machine, call.frame, [call])
        call.frame, call.then = item, calls.answered
        machine.restore(item)
        machine.effects.frames[item.address] = item
        if call.is_open:
            machine.open_requests[item.address] = call
    return item


def give_frames(machine: Machine, batch: BatchFrame) -> None:
    for call in [*machine.item_calls.get(batch.address, ())]:
        give_frame(machine, call)


def _prepare(machine: Machine, batch: BatchFrame, state: Batch, call: Invoke) -> bool:
    """Applies the `parameters` of the batch and of its bind. False if that fails."""
    item = call.caller()
    try:
        if state.parameters is not None:
            call.payload = item.data = item.input = items.prepare(machine, batch, state, item)
        if call.state.parameters is not None:
            call.payload = calls.payload_of(machine, item, call.state)
    except StateError:
        # The ordinary way meets the same error, and fails the item with it.
        assert call.entry is not None
        items.start(machine, batch, state, [call.entry])
        return False
    return True


def _answered(machine: Machine, _: BatchFrame, answer: tuple[Invoke, bytes | StateError]) -> None:
    """`hear` takes the plain successes, so this is for any other outcome."""
    calls.answered(machine, give_frame(machine, answer[0]), answer)


def _take_results(machine: Machine, returns: list[tuple[Invoke, bytes]], now: float) -> None:
    """The calls are of one batch."""
    done, results = zip(*returns, strict=True)
    batch, machine.now = done[0].frame, now
    assert isinstance(batch, BatchFrame)
    _forget(machine, batch, done)
    batch.running -= len(done)
    batch.succeeded += len(done)
    machine.tally.succeeded += len(done)
    indexes = [*map(_index_of, done)]
    if max(map(len, results)) >= LARGE:
        results = (*map(machine.packer.adopt, results),)
    progress = _progress_of(machine, batch)
    progress.succeeded += indexes
    progress.outputs += results
    machine.record(done[0].caller(), "items succeeded", indexes)
    sweep: items.Sweep = machine.scratch[batch.address]
    if not sweep.is_on_agenda:
        sweep.is_on_agenda = batch.has_called = True
        machine.later(batch)


def _forget(machine: Machine, batch: Frame, done: Sequence[Invoke]) -> None:
    under_way = machine.item_calls[batch.address]
    if len(done) == len(under_way):
        del machine.item_calls[batch.address]
    else:
        for call in done:
            del under_way[call]


def _passes(machine: Machine, call: Invoke, result: bytes) -> bool:
    assert call.state.fail_when is not None
    try:
        scope = FrameScope(machine, call.caller())
        return not call.state.fail_when(machine.packer.unpack(result), scope)
    except StateError:
        return False


def _progress_of(machine: Machine, batch: BatchFrame) -> Progress:
    if (progress := machine.effects.progress.get(batch.address)) is None:
        progress = machine.effects.progress[batch.address] = Progress()
    return progress
