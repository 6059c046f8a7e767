"""How an ended path goes on: where it resumes, what a person corrected, and what it mends first."""

from latchwork.machine import addresses, flow
from latchwork.machine.call_states import state_at
from latchwork.machine.core import Ending, Machine
from latchwork.machine.frames import AnyFrame, BatchFrame, Frame, PathFrame, is_inside_item, is_item
from latchwork.machine.requests import ReadTouchedBatches, ReadUnsuccessful, Settle
from latchwork_circuits.model import CallState
from latchwork_circuits.values import decode, merge_patch


def is_inherited(machine: Machine, frame: Frame) -> bool:
    """Whether an earlier execution of the chain left it, and this one has yet to open it."""
    return frame.generation < machine.setting.generation


def is_chosen(machine: Machine, address: str) -> bool:
    """Whether the person chose this frame, something inside it, or an item around it."""
    chosen = machine.plan.chosen
    if chosen is None or address in machine.around_chosen:
        return True
    return not chosen.isdisjoint(addresses.lineage(address))


def wants_mending(machine: Machine, frame: Frame) -> bool:
    return (
        frame.flawed
        and machine.plan.mends
        and is_inherited(machine, frame)
        and is_chosen(machine, frame.address)
    )


def resume(machine: Machine, frame: PathFrame) -> None:
    frame.mend_only = frame.mend_only or frame.done
    frame.mending = None
    if wants_mending(machine, frame):
        # What an item did before it was reverted is past mending.
        frame.mending = frame.address
        if is_item(frame):
            frame.mending = addresses.below(frame.address, frame.lap)
    if frame.mend_only:
        return
    inherited = is_inherited(machine, frame)
    frame.error = frame.retries = None
    if frame.status == "reverted":
        flow.begin_again(frame)
    elif frame.phase == "gave_up":
        _rewind(frame)
    frame.redo = frame.role == "undo"
    if frame.phase in ("work", "delay"):
        frame.phase, frame.wake_at = "work", None
        frame.attempt += 1
    if inherited:
        frame.transitions = 0
        _allow_resend(machine, frame)
        correct(machine, frame)
    if frame.phase not in ("enter", "unprepared"):
        machine.record(frame, "entered", frame.data)


def correct(machine: Machine, frame: PathFrame) -> None:
    """Applies the person's patch or result, if it is meant for this frame."""
    plan, packer = machine.plan, machine.packer
    if frame.address != plan.target:
        return
    if plan.patch is not None:
        frame.data = packer.pack(merge_patch(packer.unpack(frame.data), decode(plan.patch)))
        if frame.role == "item":
            frame.input = frame.data
        earlier = frame.corrections or {}
        frame.corrections = earlier | {frame.visit: earlier.get(frame.visit, 0) + 1}
    if plan.result is not None:
        frame.result, frame.supplied = packer.adopt(plan.result), True


def mend(machine: Machine, frame: PathFrame) -> None:
    """Repairs the flawed children, one after another as they first ran, then goes on or ends."""
    if frame.mending is not None:
        machine.ask(ReadUnsuccessful(frame, _mend_child, frame.mending))
    elif frame.parent is None:
        machine.ask(ReadTouchedBatches(frame, _end_with_reports))
    else:
        machine.close(frame)


def _mend_child(machine: Machine, frame: PathFrame, child: AnyFrame | None) -> None:
    frame.mending = None if child is None else addresses.past(child.address)
    # The child at which the path resumes has its turn then.
    if (
        child
        and wants_mending(machine, child)
        and (frame.mend_only or child.address != frame.child)
    ):
        machine.reopen(child, mend_only=True)
    else:
        machine.later(frame)


def _end_with_reports(machine: Machine, frame: PathFrame, batches: list[BatchFrame]) -> None:
    reports = [
        {"state": batch.state, **machine.packer.unpack(batch.output)}
        for batch in batches
        if batch.output is not None
    ]
    machine.close(frame)
    machine.ending = Ending(frame.status, machine.packer.pack(reports, limited=False))


def _rewind(frame: PathFrame) -> None:
    anchor, frame.anchor, frame.rewound = frame.anchor, None, True
    flow.begin_visit(frame)
    if anchor is None:
        frame.state, frame.lap, frame.data = frame.first_state, 0, frame.input
        return
    frame.state, frame.lap, frame.data = anchor.state, anchor.lap, anchor.data
    frame.phase, frame.entered_at, frame.attempt = "work", anchor.entered_at, anchor.attempt
    frame.child, frame.result = anchor.child, anchor.result


def _allow_resend(machine: Machine, frame: PathFrame) -> None:
    plan = machine.plan
    if frame.item is not None and frame.item.address in (plan.chosen or ()):
        named = True
    else:
        named = frame.state in plan.resend_states and not is_inside_item(frame)
    if named and isinstance(state := state_at(machine, frame), CallState) and state.at_most_once:
        machine.effects.settled.append(Settle(frame.idempotency_key, None))
