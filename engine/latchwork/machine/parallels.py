"""The frame of one visit to a parallel state."""

from latchwork.machine import addresses
from latchwork.machine.core import Machine
from latchwork.machine.frames import ParallelFrame, PathFrame
from latchwork.machine.repair import wants_mending
from latchwork.machine.requests import ReadChildren
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Parallel


def proceed(machine: Machine, frame: ParallelFrame) -> None:
    if frame.phase == "begin":
        frame.phase = "run"
        for index, (_, root) in enumerate(_paths(machine, frame)):
            machine.open(
                PathFrame(
                    addresses.below(frame.address, index), frame.address, frame.level + 1,
                    f"{frame.seed}.{index}", frame.circuit, root, frame.depth, frame.item,
                    frame.data, role="path", input=frame.data, first_state=root,
                )
            )  # fmt: skip
    if machine.children.get(frame.address) or frame.address in machine.open_requests:
        return
    if frame.phase == "rejoin":
        machine.ask(ReadChildren(frame, _rejoin))
    elif frame.mend_only:
        machine.close(frame)
    else:
        machine.ask(ReadChildren(frame, _join))


def reopen(machine: Machine, frame: ParallelFrame) -> None:
    if frame.phase != "begin":
        frame.phase = "rejoin"
    if not frame.mend_only:
        frame.error, frame.done = None, False


def child_ended(machine: Machine, frame: ParallelFrame, child: PathFrame) -> None:
    if child.error is None or frame.mend_only:
        proceed(machine, frame)
        return
    machine.stop_work(frame)
    frame.error = child.error
    machine.close(frame)


def expire(machine: Machine, frame: ParallelFrame) -> None:
    raise AssertionError("a parallel has no deadline")


def _paths(machine: Machine, frame: ParallelFrame) -> tuple[tuple[str, str], ...]:
    state = machine.state_of(frame)
    assert isinstance(state, Parallel)
    return state.paths


def _rejoin(machine: Machine, frame: ParallelFrame, children: list[PathFrame]) -> None:
    frame.phase = "run"
    for child in children:
        if not (child.done or frame.mend_only) or wants_mending(machine, child):
            machine.reopen(child, mend_only=frame.mend_only)
    machine.later(frame)


def _join(machine: Machine, frame: ParallelFrame, children: list[PathFrame]) -> None:
    outputs = {
        name: machine.packer.unpack(child.output or b"null")
        for (name, _), child in zip(_paths(machine, frame), children, strict=True)
    }
    try:
        frame.output, frame.done = machine.packer.pack(outputs), True
    except StateError as error:
        frame.error = machine.pack_error(error, frame.state)
    machine.close(frame)
