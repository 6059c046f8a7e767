"""The frame of one visit to a parallel state."""

from latchwork.machine import addresses, child_states, stopping
from latchwork.machine.core import Machine
from latchwork.machine.frames import ParallelFrame, PathFrame
from latchwork.machine.requests import ReadChildren, ReopenChildren, Reopened
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Parallel


def proceed(machine: Machine, frame: ParallelFrame) -> None:
    if frame.phase == "begin":
        frame.phase = "run"
        for index, (_, root) in enumerate(_paths(machine, frame)):
            machine.open(_new_path(frame, index, root))
    if machine.children.get(frame.address) or frame.address in machine.open_requests:
        return
    if frame.phase == "reopen":
        machine.ask(ReopenChildren(frame, _go_on_with))
    else:
        machine.ask(ReadChildren(frame, _join))


def child_ended(machine: Machine, frame: ParallelFrame, child: PathFrame) -> None:
    if child.error is None:
        proceed(machine, frame)
    else:
        stopping.stop(machine, frame, child.error)


def expire(machine: Machine, frame: ParallelFrame) -> None:
    raise AssertionError("a parallel has no deadline")


def _paths(machine: Machine, frame: ParallelFrame) -> tuple[tuple[str, str], ...]:
    state = machine.state_of(frame)
    assert isinstance(state, Parallel)
    return state.paths


def _new_path(frame: ParallelFrame, index: int, root: str) -> PathFrame:
    return PathFrame(
        address=addresses.below(frame.address, index),
        parent=frame.address,
        level=frame.level + 1,
        seed=f"{frame.seed}.{index}",
        circuit=frame.circuit,
        state=root,
        depth=frame.depth,
        item=frame.item,
        data=frame.data,
        overrides=frame.overrides,
        role="path",
        input=frame.data,
        first_state=root,
    )


def _go_on_with(machine: Machine, frame: ParallelFrame, children: list[Reopened]) -> None:
    frame.phase = "run"
    for child in children:
        child_states.take_in(machine, child)
    machine.later(frame)


def _join(machine: Machine, frame: ParallelFrame, children: list[PathFrame]) -> None:
    if not all(child.done for child in children):
        # A path that did not go on with the others still has the error that it ended with.
        errors = [child.error for child in children if child.error is not None]
        frame.error = max(errors, key=lambda error: error.in_doubt, default=None)
        machine.close(frame)
        return
    outputs = {
        name: machine.packer.unpack(child.output or b"null")
        for (name, _), child in zip(_paths(machine, frame), children, strict=True)
    }
    try:
        frame.output, frame.done = machine.packer.pack(outputs), True
    except StateError as error:
        frame.error = machine.fault(error, frame.state)
    machine.close(frame)
