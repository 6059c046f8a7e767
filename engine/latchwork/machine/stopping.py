"""Stops a frame and all below it, for an abort, a timeout or another path's error.

It may take a while, since an open block is undone first. Meanwhile this module drives the frames.
"""

from latchwork.machine import blocks, calls, chunks, flow, plain_items, reports, waiting_states
from latchwork.machine.core import Machine
from latchwork.machine.frames import OUTCOME_UNKNOWN, AnyFrame, BatchFrame, Fault, PathFrame
from latchwork.machine.requests import Invoke
from latchwork_circuits.errors import StateError

DETOUR = "stopping"


def stop(machine: Machine, top: AnyFrame, fault: Fault | None) -> None:
    """Stops `top` and all below it. It ends with this error, unless it has one of its own."""
    if not top.done and top.detour is None:
        top.error = fault
    family = [top]
    for frame in family:
        if isinstance(frame, BatchFrame):
            plain_items.give_frames(machine, frame)
        for child in machine.children.get(frame.address, {}).values():
            if machine.may_call and isinstance(child, PathFrame) and child.role == "undo":
                # An undo is allowed to finish, but its item does not run again in this block.
                assert isinstance(frame, BatchFrame)
                child.redo, frame.block_failed = False, True
                machine.effects.frames[child.address] = child
            else:
                family.append(child)
    for frame in reversed(family):
        _halt(machine, frame)


def time_out_block(machine: Machine, batch: BatchFrame) -> None:
    """Each running item gets a timeout at its present state, where its own handlers can act."""
    family = list(machine.children.get(batch.address, {}).values())
    for frame in family:
        if frame.detour is not None or isinstance(frame, BatchFrame):
            stop(machine, frame, machine.fault(calls.timed_out(calls.BLOCK_TIMED_OUT), frame.state))
            continue
        family += machine.children.get(frame.address, {}).values()
        if not isinstance(frame, PathFrame):
            continue
        frame.overdue = True
        machine.effects.frames[frame.address] = frame
        request = machine.open_requests.get(frame.address)
        if isinstance(request, Invoke):
            machine.effects.interrupted.append(request)
        elif frame.status == "waiting":
            machine.withdraw(frame)
            waiting_states.give_up(machine, frame)
            machine.later(frame)


def proceed(machine: Machine, frame: AnyFrame) -> None:
    if machine.children.get(frame.address) or frame.address in machine.open_requests:
        return
    # The parent may close before it hears of this frame's end, so it is told of a doubt now.
    if frame.parent is not None and (parent := machine.frames[frame.parent]).detour == DETOUR:
        _pass_doubt(machine, frame, parent)
    if isinstance(frame, BatchFrame):
        if not (blocks.wind_up(machine, frame) or reports.write_file(machine, frame)):
            machine.close(frame)
    elif not isinstance(frame, PathFrame) or frame.done:
        machine.close(frame)
    elif frame.error is None and _has_not_begun(frame):
        machine.close(frame, "not_started")
    elif frame.error is None:
        machine.record(frame, "aborted")
        machine.close(frame)
    else:
        flow.end_in_error(machine, frame, frame.error)


def child_ended(machine: Machine, frame: AnyFrame, child: AnyFrame) -> None:
    if isinstance(child, PathFrame) and child.members:
        chunks.share_ending(machine, child)
    _pass_doubt(machine, child, frame)
    proceed(machine, frame)


def expire(machine: Machine, frame: AnyFrame) -> None:
    """Does nothing, since a frame that is being stopped has no use for its deadline."""


def _has_not_begun(frame: PathFrame) -> bool:
    """Whether it is an item that was given its place, but has done nothing with it."""
    is_untouched = frame.call is None and frame.child is None and frame.result is None
    is_first = frame.attempt <= 1 and not (frame.lap or frame.retried or frame.members)
    return frame.role == "item" and is_untouched and is_first


def _halt(machine: Machine, frame: AnyFrame) -> None:
    if isinstance(frame, PathFrame) and frame.carrier is not None:
        return  # It ends with the record that carries its chunk.
    if frame.detour == DETOUR and machine.may_call:
        return
    request = machine.withdraw(frame)
    machine.set_deadline(frame, None)
    machine.parked.pop(frame.address, None)
    frame.detour = DETOUR
    if isinstance(frame, PathFrame):
        waiting_states.give_up(machine, frame)
        if isinstance(request, Invoke):
            calls.cut_off(machine, frame, request)
        if calls.is_unknown(frame):
            unknown = calls.outcome_unknown("it was cut off before it answered")
            _take_on_doubt(machine, frame, machine.fault(unknown, frame.state))
    machine.later(frame)


def _pass_doubt(machine: Machine, child: AnyFrame, parent: AnyFrame) -> None:
    if child.error is not None and child.error.in_doubt and not parent.done:
        _take_on_doubt(machine, parent, child.error)


def _take_on_doubt(machine: Machine, frame: AnyFrame, doubt: Fault) -> None:
    """Makes the error say that an at_most_once call is in doubt, whatever cut it off."""
    if frame.error is None:
        frame.error = doubt
    elif frame.error.code != OUTCOME_UNKNOWN:
        cause = machine.packer.unpack(frame.error.body)
        why = f"it was cut off when {cause['state']!r} failed: {cause['message']}"
        unknown: StateError = calls.outcome_unknown(why, cause=cause)
        frame.error = machine.fault(unknown, doubt.state)
