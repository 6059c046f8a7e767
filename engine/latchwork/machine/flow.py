"""How a path leaves a state: with a result, or with an error."""

from functools import lru_cache

from latchwork.machine.core import Machine
from latchwork.machine.frames import Anchor, PathFrame
from latchwork.machine.requests import Timer
from latchwork.machine.scope import FrameScope
from latchwork_circuits.errors import StateError
from latchwork_circuits.limits import LAST_MOMENT
from latchwork_circuits.model import (
    Batch,
    CallState,
    Circuit,
    Fail,
    Fallback,
    Handler,
    Json,
    Parallel,
    Retry,
    State,
    SubCircuit,
)

WORK = (CallState, SubCircuit, Parallel, Batch)


def finish(machine: Machine, frame: PathFrame, state: State, result: bytes) -> None:
    """Takes a result through the rest of the data flow, and moves on."""
    output = result
    shaped = state.result_selector or state.result_path or state.output_path
    if shaped and frame.role != "background":
        try:
            output = _shape(machine, frame, state, machine.packer.unpack(result))
        except StateError as error:
            # The work is done, and no retry may do it again.
            frame.result = result if isinstance(state, WORK) else None
            refuse(machine, frame, state, error)
            return
    machine.record(frame, "succeeded", output, state.next, None if output is result else result)
    if frame.role in ("circuit", "path") and isinstance(state, WORK):
        frame.result = None
        _drop_anchor(machine, frame, handled=False)
    move_on(machine, frame, state, state.next, output)


def hand_on(
    machine: Machine, frame: PathFrame, state: State, target: str | None, selected: Json
) -> None:
    """Leaves a state that has no result."""
    output = frame.data
    if state.output_path is not None:
        output = machine.packer.pack(state.output_path(selected, FrameScope(machine, frame)))
    elif state.input_path is not None:
        output = machine.packer.pack(selected)
    machine.record(frame, "succeeded", output, target, False)
    move_on(machine, frame, state, target, output)


def move_on(
    machine: Machine, frame: PathFrame, state: State, target: str | None, output: bytes
) -> None:
    frame.result, frame.supplied = None, False
    if frame.role == "undo":
        _undone(machine, frame)
    elif target is None or frame.role == "background":
        frame.output, frame.done, frame.data, frame.anchor = output, True, b"", None
        machine.close(frame)
    else:
        if machine.setting.circuits[frame.circuit].states[target].rank <= state.rank:
            frame.lap += 1
        frame.state, frame.data = target, output
        begin_visit(frame)
        machine.later(frame)


def begin_visit(frame: PathFrame) -> None:
    frame.phase, frame.attempt = "enter", 0
    frame.child = frame.retries = frame.wake_at = None


def begin_again(frame: PathFrame) -> None:
    """Readies a reverted item to run from its start, under fresh keys."""
    frame.role, frame.data, frame.redo = "item", frame.input, False
    frame.lap += 1
    begin_visit(frame)


def refuse(machine: Machine, frame: PathFrame, state: State, error: StateError) -> None:
    """An error in the state's own data flow, which no retry would mend."""
    fail(machine, frame, state, machine.pack_error(error, frame.state), retryable=False)


def fail(
    machine: Machine, frame: PathFrame, state: State, packed: bytes, *, retryable: bool = True
) -> None:
    error = machine.packer.unpack(packed)
    for number, handler in enumerate(state.on_error):
        if not _matches(handler, error):
            continue
        used = (frame.retries or {}).get(number, 0)
        hopeless = not retryable or error["error_code"] == "OUTCOME_UNKNOWN"
        if handler.retry is not None and not hopeless and used < handler.retry.attempt:
            frame.retries = {**(frame.retries or {}), number: used + 1}
            delay = _delay(frame, handler.retry, used)
            machine.record(frame, "retrying", packed, delay)
            frame.phase, frame.wake_at = "delay", min(machine.now + delay, float(LAST_MOMENT))
            machine.later(frame)
            return
        if handler.fallback is not None and frame.role != "background":
            _fall_back(machine, frame, state, handler.fallback, packed)
            return
        break
    end_in_error(machine, frame, packed)


def end_in_error(machine: Machine, frame: PathFrame, packed: bytes) -> None:
    if frame.role == "undo":
        cause = machine.packer.unpack(packed)
        message = f"the undo failed: {cause['message']}"
        error = StateError("execution_failure", "UNDO_FAILED", message, cause=cause)
        packed = machine.pack_error(error, frame.state)
    machine.record(frame, "failed", packed)
    frame.error = packed
    machine.close(frame)


def sleep(machine: Machine, frame: PathFrame) -> None:
    assert frame.wake_at is not None
    frame.status = "waiting"
    machine.ask(Timer(frame, _wake, frame.wake_at))


def _wake(machine: Machine, frame: PathFrame, _: None) -> None:
    frame.status, frame.wake_at = "running", None
    if frame.phase == "delay":
        frame.phase = "work"
        frame.attempt += 1
    machine.later(frame)


def _shape(machine: Machine, frame: PathFrame, state: State, value: Json) -> bytes:
    scope = FrameScope(machine, frame)
    if state.result_selector is not None:
        value = state.result_selector(value, scope)
    if state.result_path is not None:
        value = state.result_path(machine.packer.unpack(frame.data), value)
    if state.output_path is not None:
        value = state.output_path(value, scope)
    return machine.packer.pack(value)


def _undone(machine: Machine, frame: PathFrame) -> None:
    if frame.redo:
        begin_again(frame)
        machine.later(frame)
    else:
        machine.close(frame, "reverted")


def _matches(handler: Handler, error: Json) -> bool:
    return (
        handler.error_type in (None, error["error_type"])
        and (handler.error_codes is None or error["error_code"] in handler.error_codes)
        and handler.error_message in (None, error["message"])
    )


def _delay(frame: PathFrame, retry: Retry, used: int) -> float:
    try:
        delay = float(retry.delay) * float(retry.step_delay) ** used
    except OverflowError:
        delay = float(LAST_MOMENT) if retry.delay else 0
    delay = min(delay, float(LAST_MOMENT) if retry.max_delay is None else retry.max_delay)
    if retry.jitter:
        chance = int.from_bytes(frame.derive(f"jitter{frame.attempt}")[:4]) / 2**32
        delay *= 0.5 + chance / 2
    return delay


def _fall_back(
    machine: Machine, frame: PathFrame, state: State, fallback: Fallback, packed: bytes
) -> None:
    output = frame.data
    if fallback.error_path is not None:
        try:
            error = machine.packer.unpack(packed)
            if fallback.error_selector is not None:
                error = fallback.error_selector(error, FrameScope(machine, frame))
            output = machine.packer.pack(fallback.error_path(machine.packer.unpack(output), error))
        except StateError as second:
            second.extra["cause"] = machine.packer.unpack(packed)
            end_in_error(machine, frame, machine.pack_error(second, frame.state))
            return
    machine.record(frame, "fallback", packed, fallback.next)
    _drop_anchor(machine, frame, handled=True)
    move_on(machine, frame, state, fallback.next, output)


def _drop_anchor(machine: Machine, frame: PathFrame, *, handled: bool) -> None:
    if frame.anchor is not None and frame.anchor.handled and not handled:
        return
    if _has_failure_state(machine.setting.circuits[frame.circuit]):
        frame.anchor = Anchor(
            frame.state, frame.lap, frame.data, frame.entered_at, frame.attempt, frame.child,
            frame.result, handled,
        )  # fmt: skip


@lru_cache(maxsize=64)
def _has_failure_state(circuit: Circuit) -> bool:
    return any(isinstance(state, Fail) for state in circuit.states.values())
