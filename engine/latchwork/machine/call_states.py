"""Function and webhook states."""

from latchwork.machine import flow
from latchwork.machine.core import Machine
from latchwork.machine.frames import PathFrame
from latchwork.machine.requests import Invoke, Settle
from latchwork.machine.scope import FrameScope, select
from latchwork_bindings.calls import OutcomeLost
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Batch, CallState, Function, State, Webhook


class NotSent(Exception):
    """Wraps the error of an at_most_once call that failed before it had a mark of its own."""

    def __init__(self, error: StateError) -> None:
        self.error = error


def state_at(machine: Machine, frame: PathFrame) -> State:
    state = machine.state_of(frame)
    if frame.role == "item" or frame.role == "undo":
        assert isinstance(state, Batch)
        return state.bind if frame.role == "item" else state.undo or state.bind
    return state


def payload_of(machine: Machine, frame: PathFrame, state: State) -> bytes:
    if state.parameters is None and state.input_path is None:
        return frame.data
    value, scope = select(machine, frame, state)
    return machine.packer.pack(
        value if state.parameters is None else state.parameters(value, scope)
    )


def run_call(machine: Machine, frame: PathFrame, state: Function | Webhook) -> None:
    payload = payload_of(machine, frame, state)
    # An item's first call is told by its entry, which has the same value.
    if frame.role != "item" or frame.attempt > 1:
        machine.record(frame, "called", payload)
    machine.ask(Invoke(frame, _answered, state, machine.packer.text(payload)))


def judge(machine: Machine, frame: PathFrame, state: CallState, result: bytes) -> None:
    """Applies `fail_when` to what a call returned."""
    if state.fail_when is not None and not frame.supplied:
        value = machine.packer.unpack(result)
        try:
            rejected = state.fail_when(value, FrameScope(machine, frame))
        except StateError as error:
            frame.result = result
            flow.refuse(machine, frame, state, error)
            return
        if rejected:
            frame.result = None
            _settle(machine, frame, state, None)
            message = "the result meets the `fail_when` condition"
            rejection = StateError("execution_failure", "REJECTED", message, result=value)
            flow.fail(machine, frame, state, machine.pack_error(rejection, frame.state))
            return
    _settle(machine, frame, state, result)
    flow.finish(machine, frame, state, result)


def outcome_unknown(cause: str) -> StateError:
    return StateError(
        "execution_failure",
        "OUTCOME_UNKNOWN",
        f"the call may or may not have taken effect: {cause}",
        "It is at_most_once, so it is not sent again. Find out what happened, then retry it by name"
        " to send it again, or supply its result.",
    )


def _answered(machine: Machine, frame: PathFrame, answer: bytes | StateError | NotSent) -> None:
    state = state_at(machine, frame)
    assert isinstance(state, CallState)
    if isinstance(answer, bytes):
        judge(machine, frame, state, machine.packer.adopt(answer))
        return
    retryable = True
    if isinstance(answer, NotSent):
        answer = answer.error
    elif state.at_most_once and isinstance(answer, OutcomeLost):
        extra, answer = answer.extra, outcome_unknown(answer.message)
        answer.extra = extra
    else:
        _settle(machine, frame, state, None)
    flow.fail(machine, frame, state, machine.pack_error(answer, frame.state), retryable=retryable)


def _settle(machine: Machine, frame: PathFrame, state: CallState, result: bytes | None) -> None:
    if state.at_most_once:
        machine.effects.settled.append(Settle(frame.idempotency_key, result))
