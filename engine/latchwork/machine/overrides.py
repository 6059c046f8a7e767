"""Patches that a path applies as it enters a state, so that corrections outlive a fresh start."""

from msgspec.structs import replace

from latchwork.machine.core import Machine
from latchwork.machine.frames import Correction, ItemRef, PathFrame
from latchwork_circuits.model import Json
from latchwork_circuits.values import decode, merge_patch


def apply(machine: Machine, frame: PathFrame) -> None:
    """A patch applies once, and only where the values are still those that it replaced."""
    if frame.role == "undo":
        return
    for each in frame.overrides:
        if each.inner or (each.circuit, each.state) != (frame.circuit, frame.state):
            continue
        assert each.patch is not None and each.replaced is not None
        data, patch = machine.packer.unpack(frame.data), decode(each.patch)
        if touched_by(patch, data) == decode(each.replaced):
            frame.data = machine.packer.pack(merge_patch(data, patch), limited=False)
            frame.overrides = tuple(other for other in frame.overrides if other is not each)
            if frame.role == "item":
                frame.input = frame.data


def for_item(overrides: tuple[Correction, ...], item: ItemRef) -> tuple[Correction, ...]:
    label = label_of(item)
    return tuple(replace(it, inner=it.inner[1:]) for it in overrides if it.inner[:1] == (label,))


def label_of(item: ItemRef) -> bytes:
    return item.key or b"#%d" % item.index


def touched_by(patch: Json, data: Json) -> Json:
    """The parts of the data that a merge patch would replace."""
    if not (isinstance(patch, dict) and isinstance(data, dict)):
        return data
    return {key: touched_by(patch[key], data[key]) for key in patch if key in data}
