"""`$$`, as one frame sees it."""

from datetime import UTC, datetime

from latchwork.machine.core import Machine
from latchwork.machine.frames import Frame, ItemRef, PathFrame, as_uuid
from latchwork_circuits.model import Json, State
from latchwork_circuits.values import decode


class FrameScope:
    __slots__ = ("_frame", "_machine", "item", "whole")

    def __init__(self, machine: Machine, frame: PathFrame, whole: Json = None) -> None:
        self._machine = machine
        self._frame = frame
        self.whole = whole
        self.item: ItemRef | None = frame.item

    def context(self, section: str) -> Json:
        frame = self._frame
        match section:
            case "system":
                return system(frame.entered_at, frame.derive("uuid"))
            case "circuit":
                return {"id": frame.circuit, "name": frame.circuit}
            case "state":
                return {"name": frame.state, "attempt": max(frame.attempt, 1)}
            case "item" if self.item is not None:
                return {"index": self.item.index, "key": key_of(self.item)}
        return self._machine.setting.context[section]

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
