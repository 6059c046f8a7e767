"""The frame that walks from state to state."""

from collections.abc import Callable
from typing import Any

from latchwork.machine import (
    calls,
    child_states,
    flow,
    overrides,
    simple_states,
    stopping,
    waiting_states,
)
from latchwork.machine.core import Machine
from latchwork.machine.frames import AnyFrame, PathFrame
from latchwork.machine.requests import CommitFirst
from latchwork_circuits import model
from latchwork_circuits.errors import DataError, StateError

# These take no time and reach nothing outside, so a timeout that is owed passes over them.
_INSTANT: dict[type, Callable[[Machine, PathFrame, Any], None]] = {
    model.Pass: simple_states.run_pass,
    model.Branch: simple_states.run_branch,
    model.Success: simple_states.run_success,
    model.Fail: simple_states.run_failure,
}
# Any other state is a call, of one kind or another.
_LASTING: dict[type, Callable[[Machine, PathFrame, Any], None]] = {
    model.Wait: simple_states.run_wait,
    model.EventWait: waiting_states.run_event_wait,
    model.Approval: waiting_states.run_approval,
    model.SubCircuit: child_states.run_child,
    model.Parallel: child_states.run_child,
    model.Batch: child_states.run_child,
}


def proceed(machine: Machine, frame: PathFrame) -> None:
    address = frame.address
    if machine.children.get(address) or address in machine.open_requests:
        return
    if frame.carrier is not None:
        return  # The record that carries its chunk will end it.
    if machine.holding and frame.result is None:
        machine.park(frame)
        return
    if frame.phase == "enter" and not _enter(machine, frame):
        return
    state = calls.state_at(machine, frame)
    try:
        _work(machine, frame, state)
    except StateError as error:
        flow.refuse(machine, frame, state, error)


def child_ended(machine: Machine, frame: PathFrame, child: AnyFrame) -> None:
    child_states.child_ended(machine, frame, child)


def expire(machine: Machine, frame: PathFrame) -> None:
    message = f"the {'state' if frame.timed_by else 'circuit'}'s timeout passed"
    fault = machine.fault(calls.timed_out(message), frame.timed_by or frame.state)
    stopping.stop(machine, frame, fault)


def _work(machine: Machine, frame: PathFrame, state: model.State) -> None:
    if frame.result is not None:
        calls.take_result(machine, frame, state, frame.result)
    elif (instant := _INSTANT.get(type(state))) is not None:
        instant(machine, frame, state)
    elif frame.overdue and frame.phase != "decide":
        calls.fail_overdue(machine, frame, state)
    elif frame.phase == "delay":
        flow.sleep(machine, frame)
    else:
        _LASTING.get(type(state), calls.run_call)(machine, frame, state)


def _enter(machine: Machine, frame: PathFrame) -> bool:
    circuit = machine.facts.circuits[frame.circuit]
    if frame.role != "item":
        if machine.steps_left <= 0 or machine.packer.is_crowded:
            machine.ask(CommitFirst(frame, _go_on))
            return False
        machine.steps_left -= 1
        if frame.transitions >= (most := circuit.max_transitions):
            message = f"the path went through {most:,} states, the circuit's `max_transitions`"
            error = DataError("TOO_MANY_TRANSITIONS", message)
            flow.end_in_error(machine, frame, machine.fault(error, frame.state))
            return False
        frame.transitions += 1
    if frame.overrides:
        overrides.apply(machine, frame)
    frame.phase, frame.attempt, frame.entered_at = "work", 1, machine.now
    flow.record_entry(machine, frame)
    for failure in flow.failure_states(circuit):
        if failure.retry_from == frame.state:
            frame.checkpoints = (frame.checkpoints or {}) | {frame.state: flow.visit_of(frame)}
    return True


def _go_on(machine: Machine, frame: PathFrame, _: None) -> None:
    machine.later(frame)
