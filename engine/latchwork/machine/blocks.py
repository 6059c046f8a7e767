"""A batch's blocks, each of which stands whole or is undone."""

from latchwork.machine import addresses, flow
from latchwork.machine.core import Machine
from latchwork.machine.frames import BatchFrame, PathFrame
from latchwork.machine.reports import batch_state
from latchwork.machine.requests import ReadLastSucceeded, Reopened
from latchwork_circuits.model import Batch


def open_at(machine: Machine, frame: BatchFrame, state: Batch, index: int) -> None:
    """Opens the block that holds this index. A batch without blocks is one that is never undone."""
    size = state.block_size or frame.total
    frame.block_end = min(index // size * size + size, frame.total)
    frame.block_failed, frame.wave_room = False, 0
    if state.block_timeout is not None:
        machine.set_deadline(frame, machine.now + state.block_timeout)


def close(machine: Machine, frame: BatchFrame) -> None:
    machine.set_deadline(frame, None)
    if frame.half_done == frame.block_end:
        frame.half_done = None
    frame.phase, frame.cursor, frame.block_end = "run", max(frame.cursor, frame.block_end), 0


def undo(machine: Machine, frame: BatchFrame) -> None:
    """Undoes the next item of the open block that had succeeded, last first."""
    if frame.phase != "undo":
        machine.set_deadline(frame, None)
        frame.phase, frame.undo_below = "undo", frame.block_end
    size = batch_state(machine, frame).block_size
    assert size is not None
    start = (frame.block_end - 1) // size * size
    machine.ask(ReadLastSucceeded(frame, _undo_item, start, frame.undo_below))


def wind_up(machine: Machine, frame: BatchFrame) -> bool:
    """Deals with the open block of a batch that is being stopped. True while that takes time."""
    if not frame.block_end or batch_state(machine, frame).block_size is None:
        return False
    if frame.cursor >= frame.block_end and not frame.block_failed:
        close(machine, frame)
        return False
    undo(machine, frame)
    return True


def _undo_item(machine: Machine, frame: BatchFrame, item: PathFrame | None) -> None:
    if item is None or not machine.may_call:
        end = frame.block_end
        close(machine, frame)
        frame.half_done = frame.half_done if item is None else end
        machine.later(frame)
        return
    packer = machine.packer
    payload, result = packer.unpack(item.input), packer.unpack(item.output or b"null")
    payload = payload if isinstance(payload, dict) else {"payload": payload}
    frame.undo_below = addresses.last_number(item.address)
    machine.reopen(Reopened(item))
    item.role, item.data = "undo", packer.pack(payload | {"result": result}, limited=False)
    item.output, item.done = None, False
    flow.begin_visit(item)
