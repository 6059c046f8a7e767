"""Circuit, parallel and batch states, as the path that visits them sees them: one child frame."""

from base64 import b32hexencode, urlsafe_b64encode
from typing import Any, TypeAlias

from latchwork.machine import addresses, calls, flow
from latchwork.machine.core import Machine
from latchwork.machine.effects import Background
from latchwork.machine.frames import (
    AnyFrame,
    BatchFrame,
    ItemRef,
    ParallelFrame,
    PathFrame,
    Resumption,
    is_inside_item,
)
from latchwork.machine.requests import Reopen, Reopened
from latchwork.machine.scope import path_of, select
from latchwork_circuits.errors import DataError, StateError
from latchwork_circuits.limits import MAX_NESTING
from latchwork_circuits.model import Batch, Parallel, State, SubCircuit

ChildState: TypeAlias = SubCircuit | Parallel | Batch
# A circuit that calls itself twice would fill the memory long before it was nested too deeply.
MAX_OPEN_IN_RECURSION = 100_000
# Edited circuits rank their states afresh, so each edit has its own range of numbers.
_RANKS_PER_EDIT = 10_000
_BY_HANDLER = Resumption(by_handler=True)


def run_child(machine: Machine, frame: PathFrame, state: ChildState) -> None:
    if isinstance(state, Batch) and state.background and frame.role != "background":
        _send_to_background(machine, frame, state)
    elif frame.child is None:
        address = child_address(frame.address, frame.lap, state, machine.facts.edits)
        machine.open(_new_child(machine, frame, state, address))
        frame.child = address
    elif frame.phase == "decide":
        machine.ask(Reopen(frame, _decide, frame.child, _BY_HANDLER))
    else:
        machine.ask(Reopen(frame, _go_on_with, frame.child, frame.resumption or _BY_HANDLER))


def child_address(holder: str, lap: int, state: State, edits: int) -> str:
    return addresses.below(addresses.below(holder, lap), state.rank + edits * _RANKS_PER_EDIT)


def edit_and_rank(child: str) -> tuple[int, int]:
    return divmod(addresses.last_number(child), _RANKS_PER_EDIT)


def child_ended(machine: Machine, frame: PathFrame, child: AnyFrame) -> None:
    state = calls.state_at(machine, frame)
    if child.error is None and child.done:
        assert child.output is not None
        if frame.members is not None:
            calls.take_result(machine, frame, state, child.output)
        else:
            did_work = child.has_called or child.flawed
            flow.finish(machine, frame, state, child.output, did_work=did_work)
    elif child.error is None:
        machine.close(frame)  # The child was left unfinished, so the path stays where it is.
    elif _is_worth_retrying(state, child) and flow.retry_for(machine, frame, state, child.error):
        # The handler fires only if the child could go on, which the journal has to tell.
        frame.phase = "decide"
        machine.later(frame)
    else:
        flow.fail(machine, frame, state, child.error, retryable=False)


def take_in(machine: Machine, reopened: Reopened) -> None:
    """Lets an ended frame go on."""
    machine.reopen(reopened)
    if isinstance(reopened.frame, PathFrame) and reopened.frame.detour is None:
        reenter(machine, reopened.frame)


def reenter(machine: Machine, frame: PathFrame) -> None:
    """Readies a path that is back at the state where it stopped. Its time limit starts afresh."""
    if frame.role == "circuit":
        holder = None if frame.parent is None else machine.frames[frame.parent]
        caller = calls.state_at(machine, holder) if isinstance(holder, PathFrame) else None
        set_time_limit(machine, frame, caller if isinstance(caller, SubCircuit) else None)
        machine.set_deadline(frame, frame.deadline)
    if frame.phase in ("work", "wait") and frame.carrier is None:
        flow.record_entry(machine, frame)


def set_time_limit(machine: Machine, frame: PathFrame, caller: SubCircuit | None) -> None:
    """Gives a circuit's frame, before it opens, the nearer of its own timeout and its caller's."""
    limit, frame.timed_by = machine.facts.circuits[frame.circuit].timeout, None
    if caller and caller.timeout is not None and (limit is None or caller.timeout <= limit):
        limit, frame.timed_by = caller.timeout, caller.name
    frame.deadline = None if limit is None else machine.now + limit


def _is_worth_retrying(state: State, child: AnyFrame) -> bool:
    if not (isinstance(state, Batch) and isinstance(child, BatchFrame) and child.error):
        return True
    is_bad_list = child.phase == "collect" and state.source is None
    return child.error.code != "TOO_MANY_FAILURES" and not is_bad_list


def _decide(machine: Machine, frame: PathFrame, answer: tuple[AnyFrame, Reopened | None]) -> None:
    child, reopened = answer
    assert child.error is not None
    frame.phase = "work"
    state = calls.state_at(machine, frame)
    flow.fail(machine, frame, state, child.error, retryable=reopened is not None)


def _go_on_with(
    machine: Machine, frame: PathFrame, answer: tuple[AnyFrame, Reopened | None]
) -> None:
    child, reopened = answer
    state = calls.state_at(machine, frame)
    assert isinstance(state, ChildState)
    if reopened is None and child.error is not None:
        flow.fail(machine, frame, state, child.error, retryable=False)
    elif reopened is None:
        child_ended(machine, frame, child)
    elif isinstance(child, BatchFrame) and child.phase == "collect":
        try:
            fresh = _new_child(machine, frame, state, child.address)
        except StateError as error:
            flow.refuse(machine, frame, state, error)
            return
        assert isinstance(fresh, BatchFrame)
        fresh.bookmark = child.bookmark if child.data == fresh.data else None
        machine.open(fresh)
    else:
        take_in(machine, reopened)


def _new_child(machine: Machine, frame: PathFrame, state: ChildState, address: str) -> AnyFrame:
    if len(address) > addresses.LONGEST:
        raise _runaway("circuits, parallels and batches are nested too deeply")
    shared: dict[str, Any] = {
        "address": address,
        "parent": frame.address,
        "level": frame.level + 1,
        "seed": urlsafe_b64encode(frame.derive("child")).decode().rstrip("="),
        "item": frame.item,
        "overrides": () if frame.role == "undo" else frame.overrides,
    }
    if isinstance(state, SubCircuit):
        return _new_circuit(machine, frame, state, shared)
    shared |= {"circuit": frame.circuit, "state": frame.state, "depth": frame.depth}
    if isinstance(state, Parallel):
        payload = calls.payload_of(machine, frame, state)
        return ParallelFrame(**shared, data=payload, entered_at=machine.now)
    return BatchFrame(
        **shared,
        data=frame.data,
        entered_at=machine.now,
        born=machine.facts.generation,
        outer=_path_to(machine, frame),
        degree=state.degree(*select(machine, frame, state)),
    )


def _new_circuit(
    machine: Machine, frame: PathFrame, state: SubCircuit, shared: dict[str, Any]
) -> PathFrame:
    payload = calls.payload_of(machine, frame, state)
    circuit = machine.facts.circuits[state.circuit_id]
    if circuit.check_input is not None:
        circuit.check_input(machine.packer.unpack(payload))
    child = PathFrame(
        **shared,
        circuit=circuit.id,
        state=circuit.start,
        depth=_deeper(machine, frame),
        data=payload,
        input=payload,
        first_state=circuit.start,
    )
    if frame.role != "item" or frame.members is not None:
        machine.record(frame, "called", payload)
    set_time_limit(machine, child, state)
    return child


def _path_to(machine: Machine, frame: PathFrame) -> str:
    if frame.item is None or not is_inside_item(frame):
        return ""
    batch = machine.frames[addresses.above(frame.item.address)]
    assert isinstance(batch, BatchFrame)
    return path_of(batch.outer, frame.item)


def _deeper(machine: Machine, frame: PathFrame) -> int:
    if frame.depth >= MAX_NESTING:
        raise _runaway(f"circuits are nested more than {MAX_NESTING} deep")
    recursing = frame.depth + 1 >= len(machine.facts.circuits)
    if recursing and len(machine.frames) > MAX_OPEN_IN_RECURSION:
        message = f"over {MAX_OPEN_IN_RECURSION:,} paths and items are open at once"
        raise _runaway(f"a circuit keeps calling itself, and {message}")
    return frame.depth + 1


def _runaway(message: str) -> StateError:
    error = DataError("TOO_DEEP", message)
    error.extra["is_runaway"] = True
    return error


def _send_to_background(machine: Machine, frame: PathFrame, state: Batch) -> None:
    # The id belongs to the visit, so a crash cannot start a second batch.
    unique = b32hexencode(frame.derive("background")).decode().lower()
    execution_id = machine.facts.chain[:8] + unique[:12]
    # The item stays readable as `$$.item`, at an address that no frame of that execution has.
    item = frame.item and ItemRef(addresses.past(addresses.ROOT), frame.item.index, frame.item.key)
    given = machine.packer.text(frame.data)
    machine.effects.backgrounds.append(
        Background(execution_id, frame.circuit, state.name, given, frame.depth, item)
    )
    flow.finish(machine, frame, state, machine.packer.pack({"execution_id": execution_id}))
