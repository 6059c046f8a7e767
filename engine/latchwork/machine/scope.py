"""`$$`, as one frame sees it."""

from datetime import UTC, datetime
from functools import partial

from latchwork.machine import addresses
from latchwork.machine.core import Machine
from latchwork.machine.frames import CallRecord, Frame, ItemRef, PathFrame, as_uuid
from latchwork_circuits.model import Json, State
from latchwork_circuits.values import as_text, decode


class FrameScope:
    """With `as_of`, it gives what the frame saw when that call was first sent."""

    __slots__ = ("_as_of", "_frame", "_machine", "item", "whole")

    def __init__(
        self,
        machine: Machine,
        frame: PathFrame,
        whole: Json = None,
        as_of: CallRecord | None = None,
    ) -> None:
        self._machine = machine
        self._frame = frame
        self._as_of = as_of
        self.whole = whole
        self.item: ItemRef | None = frame.item

    def context(self, section: str) -> Json:
        frame, facts = self._frame, self._machine.facts
        match section:
            case "system":
                return system(frame.entered_at, frame.derive("uuid"))
            case "circuit":
                return {"id": frame.circuit, "name": frame.circuit}
            case "state":
                return {"name": frame.state, "attempt": max((self._as_of or frame).attempt, 1)}
            case "item" if self.item is not None:
                return {"index": self.item.index, "key": key_of(self.item)}
            case "callbacks":
                address = facts.edition((self._as_of or facts).generation).context[section]
                return partial(address, frame.derive("callback"))
        return facts.edition((self._as_of or facts).generation).context[section]

    def secret(self, name: str) -> str:
        raise KeyError(name)


def select(machine: Machine, frame: PathFrame, state: State) -> tuple[Json, FrameScope]:
    """The part of its input that a state sees, and the scope for its templates."""
    whole = machine.packer.unpack(frame.data)
    scope = FrameScope(machine, frame, whole)
    return (whole if state.input_path is None else state.input_path(whole, scope)), scope


def holder_of(machine: Machine, frame: Frame) -> PathFrame:
    """The path that is visiting this batch or parallel."""
    assert frame.parent is not None
    holder = machine.frames[frame.parent]
    assert isinstance(holder, PathFrame)
    return holder


def key_of(item: ItemRef) -> Json:
    return None if item.key is None else decode(item.key)


def system(now: float, unique: bytes) -> Json:
    time = datetime.fromtimestamp(now, UTC)
    return {
        "uuid": as_uuid(unique),
        "current_date": f"{time:%Y-%m-%d}",
        "current_time": f"{time:%H:%M:%S}",
        "current_date_time": time.isoformat(timespec="seconds"),
        "timestamp": int(now * 1000),
    }


def path_of(outer: str, item: ItemRef) -> str:
    """The keys of the items down to this one, such as `E2/salary`. One without a key has its id."""
    if item.key is None:
        return addresses.to_id(item.address)
    key = as_text(decode(item.key))
    return f"{outer}/{key}" if outer else key


def with_values(message: str, values: str) -> str:
    """Adds what a condition saw."""
    return f"{message} ({values})" if values else message
