"""Bulk replies. Each record is an item, and the first of a chunk carries the call for them all."""

from msgspec.structs import replace

from latchwork.machine import addresses, flow, overrides
from latchwork.machine.core import Machine
from latchwork.machine.frames import BatchFrame, PathFrame
from latchwork.machine.scope import FrameScope, with_values
from latchwork.plurals import counted
from latchwork_bindings.calls import OutcomeLost
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Batch, Json
from latchwork_circuits.values import as_text, kind

_LONGEST_EXCERPT = 200


def form(machine: Machine, batch: BatchFrame, state: Batch, records: list[PathFrame]) -> None:
    """Makes a new chunk of records that have just been opened."""
    carrier, variable = records[0], state.collection_variable
    if carrier.call is not None and carrier.call.data is None:
        carrier.call = replace(carrier.call, data=carrier.data)
    for record in records:
        if record.overrides and record.data == record.input:
            overrides.apply(machine, record)
    values = [machine.packer.unpack(record.input) for record in records]
    chunk = [value.get(variable) if isinstance(value, dict) else value for value in values]
    carrier.data = machine.packer.pack({variable: chunk}, limited=False)
    carrier.carrier, carrier.phase = None, "unprepared"
    carrier.members = tuple(addresses.last_number(record.address) for record in records[1:])
    board(machine, batch, carrier, records[1:])


def board(
    machine: Machine, batch: BatchFrame, carrier: PathFrame, members: list[PathFrame]
) -> None:
    for member in members:
        member.carrier, member.members = addresses.last_number(carrier.address), None
        member.phase, member.attempt, member.error = "work", member.attempt + 1, None
        member.sweep = batch.sweep
        machine.record(member, "entered", member.input, member.lap)
    batch.carried += len(members)


def split(machine: Machine, carrier: PathFrame, reply: bytes) -> list[tuple[Json, bool]]:
    """Each record's result, and whether `item_fail_when` rejects it."""
    state, value = machine.state_of(carrier), machine.packer.unpack(reply)
    assert isinstance(state, Batch) and state.chunk_results is not None
    records = [carrier, *_members_of(machine, carrier)]
    try:
        results = state.chunk_results(value, FrameScope(machine, carrier))
    except StateError as error:
        raise _unreadable(f"`chunk_results` cannot be read: {error.message}", value) from None
    if not isinstance(results, list) or len(results) != len(records):
        found = counted(len(results), "result") if isinstance(results, list) else kind(results)
        raise _unreadable(f"the reply has {found} for {counted(len(records), 'record')}", value)
    fails = state.item_fail_when
    return [
        (result, fails is not None and fails(result, FrameScope(machine, record)))
        for record, result in zip(records, results, strict=True)
    ]


def hand_out(machine: Machine, carrier: PathFrame, results: list[tuple[Json, bool]]) -> None:
    records = [carrier, *_members_of(machine, carrier)]
    state = machine.state_of(carrier)
    assert isinstance(state, Batch)
    _disembark(machine, records[1:])
    carrier.members = ()
    dissolve(carrier)
    for record, (result, is_rejected) in zip(records, results, strict=True):
        record.has_called = True
        if is_rejected:
            assert state.item_fail_when is not None
            seen = state.item_fail_when.describe(result, FrameScope(machine, record))
            message = with_values("the record's result meets the `item_fail_when` condition", seen)
            message += f": {_excerpt(result)}"
            error = StateError("execution_failure", "REJECTED", message, result=result)
            flow.end_in_error(machine, record, machine.fault(error, record.state))
        else:
            output = machine.packer.pack(result)
            machine.record(record, "succeeded", output, None, None)
            flow.move_on(machine, record, state, None, output)


def dissolve(carrier: PathFrame) -> None:
    """Ends a chunk that was answered, so that the carrier's next one gets new keys."""
    carrier.child = carrier.call = None
    carrier.lap += 1


def share_ending(machine: Machine, carrier: PathFrame) -> None:
    """Gives each record of a chunk the ending of its carrier, which failed or was stopped."""
    members = _members_of(machine, carrier)
    _disembark(machine, members)
    for member in members:
        if carrier.error is None:
            machine.record(member, "aborted")
            machine.close(member)
        else:
            flow.end_in_error(machine, member, carrier.error)


def _members_of(machine: Machine, carrier: PathFrame) -> list[PathFrame]:
    assert carrier.parent is not None
    found = (machine.frames.get(addresses.below(carrier.parent, i)) for i in carrier.members or ())
    return [member for member in found if isinstance(member, PathFrame)]


def _disembark(machine: Machine, members: list[PathFrame]) -> None:
    if members and isinstance(batch := machine.frames[members[0].parent or ""], BatchFrame):
        batch.carried -= len(members)


def _excerpt(result: Json) -> str:
    """Quotes a record's result for its error, since the service gives its reason there."""
    text = as_text(result)
    return text if len(text) <= _LONGEST_EXCERPT else f"{text[:_LONGEST_EXCERPT]}…"


def _unreadable(message: str, reply: Json) -> OutcomeLost:
    return OutcomeLost("execution_failure", "BAD_RESPONSE", message, result=reply)
