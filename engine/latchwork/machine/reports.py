"""How a batch ends: its report, and whether the state failed."""

from latchwork.machine.core import Machine
from latchwork.machine.frames import BatchFrame, PathFrame
from latchwork.machine.requests import ReadOutcomes
from latchwork.machine.scope import key_of
from latchwork.records import Counts
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Batch, Json

ERRORS_WITHOUT_RESULTS = 100
_INTERRUPTED = StateError("execution_failure", "ABORTED", "it was stopped before it ended")


def batch_state(machine: Machine, frame: BatchFrame) -> Batch:
    state = machine.state_of(frame)
    assert isinstance(state, Batch)
    return state


def too_many_failures(frame: BatchFrame, state: Batch) -> bool:
    allowed = state.max_failures
    if allowed is None:
        return False
    return frame.sweep_failures > (allowed if isinstance(allowed, int) else allowed * frame.total)


def counts_of(frame: BatchFrame) -> Counts:
    return Counts(frame.total, frame.succeeded, frame.failed, frame.reverted)


def begin(machine: Machine, frame: BatchFrame) -> None:
    keep = batch_state(machine, frame).keep_results
    frame.phase = "report"
    machine.ask(ReadOutcomes(frame, _end, keep, None if keep else ERRORS_WITHOUT_RESULTS))


def _end(
    machine: Machine, frame: BatchFrame, outcomes: tuple[list[bytes] | None, list[PathFrame]]
) -> None:
    outputs, failed = outcomes
    errors = [_error_entry(machine, item) for item in failed]
    try:
        results = None if outputs is None else machine.packer.unpack_all(outputs)
        report = counts_of(frame).to_json() | {"results": results, "errors": errors}
        frame.output = machine.packer.pack(report)
        error = _verdict(frame, batch_state(machine, frame), report)
    except StateError as too_large:
        too_large.message = f'its report: {too_large.message}; set "keep_results": false'
        error = too_large
    frame.done = error is None
    frame.error = None if error is None else machine.pack_error(error, frame.state)
    machine.close(frame)


def _error_entry(machine: Machine, item: PathFrame) -> Json:
    assert item.item is not None
    error = machine.packer.unpack(item.error) if item.error else _INTERRUPTED.to_json(item.state)
    told = {name: error[name] for name in ("state", "error_type", "error_code", "message")}
    return {"index": item.item.index, "key": key_of(item.item), **told}


def _verdict(frame: BatchFrame, state: Batch, report: Json) -> StateError | None:
    error_type = "execution_failure"
    if too_many_failures(frame, state) and frame.failed < frame.total:
        code = "TOO_MANY_FAILURES"
        message = f"{frame.sweep_failures:,} of {frame.total:,} items failed, over `max_failures`"
    elif frame.succeeded or not frame.total:
        return None
    elif state.block_size is not None:
        code, message = "ALL_BLOCKS_FAILED", "no block succeeded"
    else:
        code, error_type = "ALL_ITEMS_FAILED", frame.error_type or error_type
        message = f"every item failed ({frame.total:,} in all)"
    first = next(iter(report["errors"]), None)
    description = f"The first, at index {first['index']}: {first['message']}" if first else ""
    return StateError(error_type, code, message, description, report=report)
