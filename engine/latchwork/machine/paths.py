"""The frame that walks from state to state."""

from collections.abc import Callable
from typing import Any

from latchwork.machine import child_states, flow, repair, simple_states
from latchwork.machine.call_states import judge, outcome_unknown, run_call, state_at
from latchwork.machine.core import Machine
from latchwork.machine.frames import AnyFrame, PathFrame
from latchwork.machine.requests import Pause
from latchwork_circuits.errors import DataError, StateError
from latchwork_circuits.model import CallState

_WORK: dict[str, Callable[[Machine, PathFrame, Any], None]] = {
    "pass": simple_states.run_pass,
    "branch": simple_states.run_branch,
    "wait": simple_states.run_wait,
    "success": simple_states.run_success,
    "failure": simple_states.run_failure,
    "function": run_call,
    "webhook": run_call,
    "circuit": child_states.run_child,
    "parallel": child_states.run_child,
    "batch": child_states.run_child,
}


def proceed(machine: Machine, frame: PathFrame) -> None:
    if machine.children.get(frame.address):
        return
    if frame.mending is not None or frame.mend_only:
        repair.mend(machine, frame)
        return
    if frame.wake_at is not None:
        flow.sleep(machine, frame)
        return
    if frame.phase == "enter" and not _enter(machine, frame):
        return
    state = state_at(machine, frame)
    try:
        if frame.result is None:
            _WORK[state.type](machine, frame, state)
        elif isinstance(state, CallState):
            judge(machine, frame, state, frame.result)
        else:
            flow.finish(machine, frame, state, frame.result)
    except StateError as error:
        flow.refuse(machine, frame, state, error)


def reopen(machine: Machine, frame: PathFrame) -> None:
    repair.resume(machine, frame)


def child_ended(machine: Machine, frame: PathFrame, child: AnyFrame) -> None:
    if frame.mending is not None:
        proceed(machine, frame)
    else:
        child_states.child_ended(machine, frame, child)


def expire(machine: Machine, frame: PathFrame) -> None:
    whose = "state" if frame.timed_by else "circuit"
    time_out(machine, frame, f"the {whose}'s timeout passed", frame.timed_by or frame.state)


def time_out(machine: Machine, frame: PathFrame, message: str, state: str) -> None:
    cut_short = machine.stop_work(frame)
    if frame.mend_only:
        machine.close(frame)
        return
    error = StateError("timeout_error", "EXC_TME_EXC", message)
    packed = machine.pack_error(outcome_unknown(message) if cut_short else error, state)
    flow.end_in_error(machine, frame, packed)


def _enter(machine: Machine, frame: PathFrame) -> bool:
    if frame.role != "item":
        if machine.steps_left <= 0:
            machine.ask(Pause(frame, _go_on))
            return False
        machine.steps_left -= 1
        most = machine.setting.circuits[frame.circuit].max_transitions
        if frame.transitions >= most:
            message = f"the path went through {most:,} states, the circuit's `max_transitions`"
            error = DataError("TOO_MANY_TRANSITIONS", message)
            flow.end_in_error(machine, frame, machine.pack_error(error, frame.state))
            return False
        frame.transitions += 1
    frame.phase, frame.attempt, frame.entered_at = "work", 1, machine.now
    machine.record(frame, "entered", frame.data)
    return True


def _go_on(machine: Machine, frame: PathFrame, _: None) -> None:
    machine.later(frame)
