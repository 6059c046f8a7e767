"""The frame of one visit to a batch state: it sweeps over the entries, `degree` at a time."""

from latchwork.machine import addresses, items, paths, repair, reports
from latchwork.machine.core import Machine
from latchwork.machine.frames import SUCCEEDED, BatchFrame, Entry, PathFrame
from latchwork.machine.items import sweep_of
from latchwork.machine.requests import Collect, ReadEntries, ReadLastSucceeded
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Batch

_PAGE = 1000


def proceed(machine: Machine, frame: BatchFrame) -> None:
    state = reports.batch_state(machine, frame)
    if frame.phase == "run":
        _sweep(machine, frame, state)
    elif frame.running or frame.address in machine.open_requests:
        return
    elif frame.phase == "collect":
        machine.ask(Collect(frame, _collected, state))
    elif frame.phase == "undo":
        _undo_next(machine, frame, state)
    else:
        reports.begin(machine, frame)


def reopen(machine: Machine, frame: BatchFrame) -> None:
    frame.phase, frame.swept_before = "run", True
    frame.inherited |= repair.is_inherited(machine, frame)
    frame.cursor = frame.wave_room = frame.sweep_failures = frame.block_end = 0
    frame.error = frame.error_type = frame.output = None
    frame.done = frame.block_failed = False


def child_ended(machine: Machine, frame: BatchFrame, child: PathFrame) -> None:
    if child.error is not None:
        _note_error_type(machine, frame, child.error)
    if not frame.running or frame.wave_room or reports.batch_state(machine, frame).rolling:
        proceed(machine, frame)


def expire(machine: Machine, frame: BatchFrame) -> None:
    if frame.phase != "run" or frame.deadline is not None:
        return  # The block ended just in time.
    # With nothing running or left, the block has done its work.
    frame.block_failed |= frame.cursor < frame.block_end
    for item in list(machine.children.get(frame.address, {}).values()):
        assert isinstance(item, PathFrame)
        paths.time_out(machine, item, "the `block_timeout` passed", frame.state)
    proceed(machine, frame)


def _collected(machine: Machine, frame: BatchFrame, answer: int | StateError) -> None:
    if isinstance(answer, StateError):
        frame.error = machine.pack_error(answer, frame.state)
        machine.close(frame)
        return
    frame.phase, frame.total = "run", answer
    machine.tally.total += answer
    machine.later(frame)


def _sweep(machine: Machine, frame: BatchFrame, state: Batch) -> None:
    while True:
        stopping = reports.too_many_failures(frame, state)
        undoing = state.block_size is not None and frame.block_failed
        if not (stopping or undoing):
            _start_items(machine, frame, state)
        if frame.running or not (stopping or undoing or frame.cursor >= frame.block_end):
            return
        if frame.deadline is not None:
            machine.set_deadline(frame, None)
        if undoing:
            frame.phase, frame.undo_below = "undo", frame.block_end
            _undo_next(machine, frame, state)
            return
        frame.settled = max(frame.settled, frame.cursor)
        if stopping or frame.cursor >= frame.total:
            reports.begin(machine, frame)
            return
        _open_block(machine, frame, state)


def _open_block(machine: Machine, frame: BatchFrame, state: Batch) -> None:
    """A batch without blocks is swept as one, and nothing is undone."""
    start = frame.cursor
    frame.block_end = min(start + (state.block_size or frame.total), frame.total)
    frame.wave_room = 0
    if state.block_size is None:
        return
    unfinished = start >= frame.settled and not frame.mend_only
    if (
        frame.inherited
        and not unfinished
        and not any(
            repair.is_chosen(machine, addresses.below(frame.address, index))
            for index in range(start, frame.block_end)
        )
    ):
        frame.cursor = frame.block_end
    elif state.block_timeout is not None:
        machine.set_deadline(frame, machine.now + state.block_timeout)


def _start_items(machine: Machine, frame: BatchFrame, state: Batch) -> None:
    sweep = sweep_of(machine, frame)
    entries, end = sweep.entries, frame.block_end
    if state.rolling:
        frame.wave_room = frame.degree - frame.running
    elif not frame.running and not frame.wave_room:
        frame.wave_room = frame.degree
    while entries and entries[0].index < end and frame.wave_room:
        entry = entries.popleft()
        if entry.index < frame.cursor:
            continue
        frame.cursor = entry.index + 1
        if not frame.swept_before or _is_due(machine, frame, state, entry):
            frame.wave_room -= 1
            items.start(machine, frame, state, entry)
            if frame.sweep_failures and _must_stop(frame, state):
                return
    if frame.cursor >= end:
        return
    frame.cursor = max(frame.cursor, min(entries[0].index if entries else sweep.read_to, end))
    # Reading ahead lets the next page ride along with a commit that happens anyway.
    start = max(sweep.read_to, frame.cursor)
    running_low = len(entries) < frame.degree and start < frame.total
    if running_low and frame.address not in machine.open_requests:
        stop = min(start + max(_PAGE, frame.degree), frame.total)
        machine.ask(ReadEntries(frame, _page_read, start, stop, frame.swept_before))


def _must_stop(frame: BatchFrame, state: Batch) -> bool:
    return reports.too_many_failures(frame, state) or bool(state.block_size and frame.block_failed)


def _page_read(machine: Machine, frame: BatchFrame, page: tuple[list[Entry], int]) -> None:
    sweep = sweep_of(machine, frame)
    entries, sweep.read_to = page
    sweep.entries.extend(entries)
    machine.later(frame)


def _is_due(machine: Machine, frame: BatchFrame, state: Batch, entry: Entry) -> bool:
    """Whether a later sweep runs this entry."""
    item = entry.frame
    if item is not None and item.status in SUCCEEDED:
        return repair.wants_mending(machine, item)
    if state.block_size is not None:
        return True
    if item is None or item.status == "aborted":
        # What was merely interrupted goes on, whichever items were chosen.
        address = addresses.below(frame.address, entry.index)
        return not frame.mend_only or repair.is_chosen(machine, address)
    if not repair.is_inherited(machine, item) or repair.is_chosen(machine, item.address):
        return True
    if item.error is not None:
        _note_error_type(machine, frame, item.error)
    return False


def _note_error_type(machine: Machine, frame: BatchFrame, error: bytes) -> None:
    error_type = machine.packer.unpack(error)["error_type"]
    frame.error_type = error_type if frame.error_type in (None, error_type) else "execution_failure"


def _undo_next(machine: Machine, frame: BatchFrame, state: Batch) -> None:
    assert state.block_size is not None
    start = (frame.block_end - 1) // state.block_size * state.block_size
    machine.ask(ReadLastSucceeded(frame, _undo, start, frame.undo_below))


def _undo(machine: Machine, frame: BatchFrame, item: PathFrame | None) -> None:
    if item is None:
        frame.phase, frame.cursor, frame.block_failed = "run", frame.block_end, False
        machine.later(frame)
    else:
        frame.undo_below = addresses.last_number(item.address)
        items.undo(machine, item)
