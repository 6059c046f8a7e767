"""A detour on which a frame runs the failed items of batches that it has left behind.

They are mended one after another, as they first ran. Then the frame goes on, or ends as before.
"""

from msgspec.structs import replace

from latchwork.machine import addresses, child_states
from latchwork.machine.core import Machine
from latchwork.machine.effects import Ending
from latchwork.machine.frames import AnyFrame, BatchFrame, PathFrame
from latchwork.machine.requests import Read, Reopened

DETOUR = "mending"


class NextToMend(Read):
    """The answer is the frame's next child to mend, as a `Reopened`, or None."""


class ReadMendedBatches(Read):
    """The answer is the frames of the batches that this execution opened."""


def proceed(machine: Machine, frame: AnyFrame) -> None:
    if not (machine.children.get(frame.address) or frame.address in machine.open_requests):
        machine.ask(NextToMend(frame, _mend))


def child_ended(machine: Machine, frame: AnyFrame, child: AnyFrame) -> None:
    proceed(machine, frame)


def expire(machine: Machine, frame: AnyFrame) -> None:
    """A frame has no deadline while it mends."""


def _mend(machine: Machine, frame: AnyFrame, child: Reopened | None) -> None:
    how = frame.resumption
    assert how is not None
    if child is not None:
        frame.resumption = replace(how, mend_from=addresses.past(child.frame.address))
        child_states.take_in(machine, child)
    elif not how.stays:
        assert isinstance(frame, PathFrame)
        frame.detour, frame.resumption = None, replace(how, mend_from=None, spares_child=False)
        child_states.reenter(machine, frame)
        machine.later(frame)
    elif frame.parent is None and frame.done:
        machine.ask(ReadMendedBatches(frame, _end_with_reports))
    else:
        machine.close(frame)


def _end_with_reports(machine: Machine, root: AnyFrame, batches: list[BatchFrame]) -> None:
    """Gives the updated reports as the output, since the circuit's own came from the old ones."""
    reports = [
        {"state": batch.state, **machine.packer.unpack(batch.output)}
        for batch in batches
        if batch.output is not None
    ]
    machine.close(root)
    machine.ending = Ending(root.status, machine.packer.pack(reports, limited=False))
