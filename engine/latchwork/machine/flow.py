"""How a path leaves a state: with a result, or with an error that its handlers may take."""

from functools import lru_cache

from msgspec.structs import replace

from latchwork.machine.core import Machine
from latchwork.machine.frames import OUTCOME_UNKNOWN, Fault, PathFrame, Resumption, Visit
from latchwork.machine.requests import Timer
from latchwork.machine.scope import FrameScope
from latchwork_circuits.errors import StateError
from latchwork_circuits.limits import LAST_MOMENT
from latchwork_circuits.model import Batch, Circuit, Fail, Fallback, Handler, Json, Retry, State


def finish(
    machine: Machine, frame: PathFrame, state: State, result: bytes, *, did_work: bool = True
) -> None:
    """Takes a result through the rest of the data flow, and moves on."""
    output = result
    frame.has_called |= did_work
    shaped = state.result_selector or state.result_path or state.output_path
    if shaped and frame.role != "background":
        try:
            unread = "results" if isinstance(state, Batch) and not state.reads_results else None
            output = _shape(machine, frame, state, machine.packer.unpack(result, without=unread))
        except StateError as error:
            # The result is kept, so that no retry does the work again.
            frame.result = result if did_work else None
            refuse(machine, frame, state, error)
            return
    machine.record(frame, "succeeded", output, state.next, None if output is result else result)
    if did_work and state.next is not None and _may_give_up(machine, frame):
        frame.last_returned = visit_of(frame, output=output)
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
    frame.result, frame.supplied, frame.call = None, False, None
    if frame.role == "undo":
        _undone(machine, frame)
    elif target is None or frame.role == "background":
        frame.output, frame.done, frame.data, frame.overdue = output, True, b"", False
        frame.last_handled = frame.last_returned = frame.checkpoints = None
        machine.close(frame)
    else:
        steps_back = machine.facts.circuits[frame.circuit].states[target].rank <= state.rank
        frame.lap = max(frame.lap + steps_back, frame.least_lap)
        frame.state, frame.data = target, output
        begin_visit(frame)
        machine.later(frame)


def record_entry(machine: Machine, frame: PathFrame) -> None:
    """Logs that the state was entered. An undo is marked, since it has its batch's name too."""
    if frame.role == "undo":
        machine.record(frame, "entered", frame.data, frame.lap, "undo")
    else:
        machine.record(frame, "entered", frame.data, frame.lap)


def begin_visit(frame: PathFrame) -> None:
    frame.phase, frame.attempt, frame.supplied = "enter", 0, False
    frame.child = frame.retries = frame.wake_at = frame.call = frame.result = None


def begin_again(frame: PathFrame) -> None:
    """Readies an item that was undone to run from its start, under fresh keys."""
    frame.role, frame.data, frame.redo = "item", frame.input, False
    frame.lap += 1
    begin_visit(frame)


def visit_of(frame: PathFrame, output: bytes | None = None) -> Visit:
    return Visit(
        state=frame.state,
        lap=frame.lap,
        data=frame.data,
        entered_at=frame.entered_at,
        attempt=frame.attempt,
        child=frame.child,
        call=frame.call,
        result=frame.result if output is None else None,
        supplied=frame.supplied,
        output=output,
    )


def refuse(machine: Machine, frame: PathFrame, state: State, error: StateError) -> None:
    """Fails the state for an error in its own data flow, which no retry would mend."""
    fail(machine, frame, state, machine.fault(error, frame.state), retryable=False)


def retry_for(machine: Machine, frame: PathFrame, state: State, fault: Fault) -> Retry | None:
    """The retry that this error would get, if the state's work can be tried again."""
    number, handler = _handler_for(machine, frame, state, fault)
    if handler is None or handler.retry is None or frame.overdue:
        return None
    return handler.retry if (frame.retries or {}).get(number, 0) < handler.retry.attempt else None


def fail(
    machine: Machine, frame: PathFrame, state: State, fault: Fault, *, retryable: bool = True
) -> None:
    number, handler = _handler_for(machine, frame, state, fault)
    if retryable and (retry := retry_for(machine, frame, state, fault)) is not None:
        _try_again(machine, frame, number, retry, fault)
    elif (
        handler is not None
        and handler.fallback is not None
        and frame.role != "background"
        # A handler for any error must not pay by cheque what may have been paid already.
        and not (fault.in_doubt and handler.error_codes is None)
    ):
        _fall_back(machine, frame, state, handler.fallback, fault)
    else:
        end_in_error(machine, frame, fault)


def end_in_error(machine: Machine, frame: PathFrame, fault: Fault) -> None:
    if frame.role == "undo":
        cause = machine.packer.unpack(fault.body)
        message = f"the undo failed: {cause['message']}"
        error = StateError("execution_failure", "UNDO_FAILED", message, cause=cause)
        fault = replace(machine.fault(error, frame.state), in_doubt=fault.in_doubt)
    machine.record(frame, "failed", fault.body)
    frame.error = fault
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
        if frame.item and isinstance(item := machine.frames.get(frame.item.address), PathFrame):
            item.retried += 1
            machine.effects.frames[item.address] = item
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


def _handler_for(
    machine: Machine, frame: PathFrame, state: State, fault: Fault
) -> tuple[int, Handler | None]:
    if not state.on_error or (fault.is_runaway and fault.stops_batch):
        return 0, None
    error = machine.packer.unpack(fault.body)
    for number, handler in enumerate(state.on_error):
        codes = handler.error_codes
        if (
            handler.error_type in (None, fault.error_type)
            and (fault.code != OUTCOME_UNKNOWN if codes is None else fault.code in codes)
            and handler.error_message in (None, error["message"])
            and _holds(handler, error, FrameScope(machine, frame))
        ):
            return number, handler
    return 0, None


def _holds(handler: Handler, error: Json, scope: FrameScope) -> bool:
    try:
        return handler.when is None or handler.when(error, scope)
    except StateError:
        # Errors differ in shape, so a condition over a part that this one lacks is simply not met.
        return False


def _try_again(machine: Machine, frame: PathFrame, number: int, retry: Retry, fault: Fault) -> None:
    used = (frame.retries or {}).get(number, 0)
    frame.retries = {**(frame.retries or {}), number: used + 1}
    asked = machine.packer.unpack(fault.body).get("retry_after") or 0
    delay = max(_delay(frame, retry, used), float(asked))
    if frame.child is not None:
        frame.resumption = Resumption(by_handler=True, fresh_keys=retry.fresh_key)
    elif retry.fresh_key and frame.call is not None:
        frame.call = replace(frame.call, wants_fresh_key=True)
    machine.record(frame, "retrying", fault.body, delay)
    frame.phase, frame.wake_at = "delay", min(machine.now + delay, float(LAST_MOMENT))
    machine.later(frame)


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
    machine: Machine, frame: PathFrame, state: State, fallback: Fallback, fault: Fault
) -> None:
    output = frame.data
    if fallback.error_path is not None:
        try:
            error = machine.packer.unpack(fault.body)
            if fallback.error_selector is not None:
                error = fallback.error_selector(error, FrameScope(machine, frame))
            output = machine.packer.pack(fallback.error_path(machine.packer.unpack(output), error))
        except StateError as second:
            second.extra["cause"] = machine.packer.unpack(fault.body)
            end_in_error(machine, frame, machine.fault(second, frame.state))
            return
    machine.record(frame, "fallback", fault.body, fallback.next)
    frame.overdue = False
    if _may_give_up(machine, frame):
        earlier = _without(frame.last_handled, frame.state)
        frame.last_handled, frame.last_returned = replace(visit_of(frame), earlier=earlier), None
    move_on(machine, frame, state, fallback.next, output)


def _without(handled: Visit | None, state: str) -> Visit | None:
    """Drops a state's earlier handled error, or a loop would keep one more with each lap."""
    if handled is None or handled.state == state:
        return handled and handled.earlier
    return replace(handled, earlier=_without(handled.earlier, state))


def _may_give_up(machine: Machine, frame: PathFrame) -> bool:
    return bool(failure_states(machine.facts.circuits[frame.circuit]))


@lru_cache(maxsize=256)
def failure_states(circuit: Circuit) -> tuple[Fail, ...]:
    return tuple(state for state in circuit.states.values() if isinstance(state, Fail))
