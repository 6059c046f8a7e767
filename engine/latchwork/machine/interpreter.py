"""Sets a machine going: from the start, after a crash, or as a person's retry."""

from collections.abc import Sequence

from latchwork.machine import addresses, batches, parallels, paths, repair
from latchwork.machine.child_states import set_time_limit
from latchwork.machine.core import Behaviour, Machine, Setting, Tally
from latchwork.machine.frames import AnyFrame, BatchFrame, ParallelFrame, PathFrame
from latchwork.machine.packing import Packer

_KINDS: dict[type, Behaviour] = {PathFrame: paths, ParallelFrame: parallels, BatchFrame: batches}


def restore(setting: Setting, packer: Packer, tally: Tally, live: Sequence[AnyFrame]) -> Machine:
    """A machine that holds these frames, given in order of address, and has yet to move."""
    machine = Machine(setting, packer, tally, _KINDS)
    for frame in live:
        machine.restore(frame)
    return machine


def set_going(machine: Machine, root: AnyFrame | None, now: float) -> None:
    """`root` is the chain's root frame as the journal has it, if it has one."""
    machine.now = now
    if machine.frames:
        for frame in machine.frames.values():
            machine.later(frame)
    elif root is None:
        machine.open(_new_root(machine))
    else:
        assert isinstance(root, PathFrame)
        if not root.done and root.role == "circuit":
            set_time_limit(machine, root, None)
        machine.reopen(root, mend_only=False)


def _new_root(machine: Machine) -> PathFrame:
    setting, plan = machine.setting, machine.plan
    start = plan.background_state or setting.circuits[setting.circuit_id].start
    root = PathFrame(
        addresses.ROOT, None, 0, setting.chain, setting.circuit_id, start, plan.depth, plan.item,
        setting.input, input=setting.input, first_state=start,
    )  # fmt: skip
    if plan.background_state is None:
        set_time_limit(machine, root, None)
    else:
        root.role = "background"
    repair.correct(machine, root)
    return root
