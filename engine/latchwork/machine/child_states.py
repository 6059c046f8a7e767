"""Circuit, parallel and batch states, as the path that visits them sees them: one child frame."""

from base64 import b32hexencode, urlsafe_b64encode
from typing import TypeAlias

from latchwork.machine import addresses, flow
from latchwork.machine.call_states import payload_of, state_at
from latchwork.machine.core import Machine
from latchwork.machine.frames import AnyFrame, BatchFrame, ItemRef, ParallelFrame, PathFrame, Plan
from latchwork.machine.requests import Background, ReadChildren, ReadFrame
from latchwork.machine.scope import select
from latchwork_circuits.errors import DataError, StateError
from latchwork_circuits.limits import MAX_NESTING
from latchwork_circuits.model import Batch, Parallel, State, SubCircuit

ChildState: TypeAlias = SubCircuit | Parallel | Batch
# A circuit that calls itself twice would fill the memory long before it was nested too deeply.
MAX_OPEN_IN_RECURSION = 100_000
# Edited circuits rank their states afresh, so each edition has its own range of numbers.
_RANKS_PER_EDITION = 10_000


def run_child(machine: Machine, frame: PathFrame, state: ChildState) -> None:
    if isinstance(state, Batch) and state.background and frame.role != "background":
        _send_to_background(machine, frame, state)
        return
    may_exist = frame.child is not None or frame.rewound
    if frame.child is None:
        rank = state.rank + machine.plan.edition * _RANKS_PER_EDITION
        frame.child = addresses.below(addresses.below(frame.address, frame.lap), rank)
    if frame.rewound and machine.plan.edition:
        machine.ask(ReadChildren(frame, _rejoin_any_edition, addresses.above(frame.child)))
    elif may_exist:
        machine.ask(ReadFrame(frame, _rejoin, frame.child))
    else:
        machine.open(_new_child(machine, frame, state))


def child_ended(machine: Machine, frame: PathFrame, child: AnyFrame) -> None:
    state = state_at(machine, frame)
    if child.error is None:
        assert child.output is not None
        flow.finish(machine, frame, state, child.output)
        return
    retryable = True
    if isinstance(state, Batch) and isinstance(child, BatchFrame):
        stopped = machine.packer.unpack(child.error)["error_code"] == "TOO_MANY_FAILURES"
        retryable = not stopped and (child.phase != "collect" or state.source is not None)
    flow.fail(machine, frame, state, child.error, retryable=retryable)


def set_time_limit(machine: Machine, frame: PathFrame, caller: SubCircuit | None) -> None:
    """Gives a circuit's frame, before it opens, the nearer of its own timeout and its caller's."""
    limit, frame.timed_by = machine.setting.circuits[frame.circuit].timeout, None
    if caller and caller.timeout is not None and (limit is None or caller.timeout <= limit):
        limit, frame.timed_by = caller.timeout, caller.name
    frame.deadline = None if limit is None else machine.now + limit


def _rejoin_any_edition(machine: Machine, frame: PathFrame, children: list[AnyFrame]) -> None:
    """The visit may have had its child before the circuit was edited, at another address."""
    state, seed = state_at(machine, frame), _child_seed(frame)
    child = next((it for it in children if it.address == frame.child), None) or next(
        (it for it in reversed(children) if it.seed == seed and _fits(machine, it, state)), None
    )
    if child is not None:
        frame.child = child.address
    _rejoin(machine, frame, child)


def _fits(machine: Machine, child: AnyFrame, state: State) -> bool:
    """A retry has checked the shape of children that did not succeed, but not of the others."""
    if isinstance(state, SubCircuit):
        return isinstance(child, PathFrame) and child.circuit == state.circuit_id
    if isinstance(state, Parallel) and isinstance(child, ParallelFrame):
        names = [name for name, _ in state.paths]
        return child.output is None or list(machine.packer.unpack(child.output)) == names
    return isinstance(state, Batch) and isinstance(child, BatchFrame)


def _child_seed(frame: PathFrame) -> str:
    return urlsafe_b64encode(frame.derive("child")).decode().rstrip("=")


def _rejoin(machine: Machine, frame: PathFrame, child: AnyFrame | None) -> None:
    state = state_at(machine, frame)
    assert isinstance(state, ChildState)
    if child is None or (isinstance(child, BatchFrame) and child.phase == "collect"):
        try:
            machine.open(_new_child(machine, frame, state))
        except StateError as error:
            flow.refuse(machine, frame, state, error)
        return
    if isinstance(child, PathFrame) and isinstance(state, SubCircuit) and not child.done:
        set_time_limit(machine, child, state)
    machine.reopen(child, mend_only=False)


def _new_child(machine: Machine, frame: PathFrame, state: ChildState) -> AnyFrame:
    address = frame.child
    assert address is not None
    if len(address) > addresses.LONGEST:
        raise DataError("TOO_DEEP", "circuits, parallels and batches are nested too deeply")
    place = (address, frame.address, frame.level + 1, _child_seed(frame))
    here = (frame.circuit, frame.state, frame.depth, frame.item)
    if isinstance(state, Batch):
        degree = state.degree(*select(machine, frame, state))
        return BatchFrame(*place, *here, frame.data, machine.now, degree=degree)
    payload = payload_of(machine, frame, state)
    if isinstance(state, Parallel):
        return ParallelFrame(*place, *here, payload, machine.now)
    circuit = machine.setting.circuits[state.circuit_id]
    if circuit.check_input is not None:
        circuit.check_input(machine.packer.unpack(payload))
    if frame.role != "item":
        machine.record(frame, "called", payload)
    child = PathFrame(
        *place, circuit.id, circuit.start, _deeper(machine, frame), frame.item, payload,
        input=payload, first_state=circuit.start,
    )  # fmt: skip
    set_time_limit(machine, child, state)
    return child


def _deeper(machine: Machine, frame: PathFrame) -> int:
    if frame.depth >= MAX_NESTING:
        raise DataError("TOO_DEEP", f"circuits are nested more than {MAX_NESTING} deep")
    recursing = frame.depth + 1 >= len(machine.setting.circuits)
    if recursing and len(machine.frames) > MAX_OPEN_IN_RECURSION:
        message = f"over {MAX_OPEN_IN_RECURSION:,} paths and items are open at once"
        raise DataError("TOO_DEEP", f"a circuit keeps calling itself, and {message}")
    return frame.depth + 1


def _send_to_background(machine: Machine, frame: PathFrame, state: Batch) -> None:
    # The id belongs to the visit, so a retry that passes here again starts no second batch.
    unique = b32hexencode(frame.derive("background")).decode().lower()
    execution_id = machine.setting.chain[:8] + unique[:12]
    # The item stays readable as `$$.item`, at an address that no frame of that execution has.
    item = frame.item and ItemRef(addresses.past(addresses.ROOT), frame.item.index, frame.item.key)
    plan = Plan(background_state=state.name, depth=frame.depth, item=item)
    machine.effects.backgrounds.append(
        Background(execution_id, frame.circuit, machine.packer.text(frame.data), plan)
    )
    flow.finish(machine, frame, state, machine.packer.pack({"execution_id": execution_id}))
