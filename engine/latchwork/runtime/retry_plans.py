"""Works out what a person's retry is to do, and refuses one that cannot be done."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec import msgpack
from msgspec.structs import replace

from latchwork.errors import Conflict, NotFound, Refused
from latchwork.journal import frames, generations, item_views
from latchwork.journal.database import Session
from latchwork.journal.executions import ExecutionRow
from latchwork.machine import addresses
from latchwork.machine.flow import WORK
from latchwork.machine.frames import (
    BatchFrame,
    ParallelFrame,
    PathFrame,
    Plan,
    is_inside_item,
    is_item,
)
from latchwork_circuits.model import Batch, Branch, Circuit, Fail, Parallel, State, Success

Circuits = Mapping[str, Circuit]
_NAME_ONE = "Items failed here, so a patch or a result needs exactly one item named."


@dataclass(frozen=True, slots=True)
class Wishes:
    items: Sequence[str] = ()
    patch: bytes | None = None
    result: bytes | None = None
    latest: bool = False

    @property
    def corrects(self) -> bool:
        return self.patch is not None or self.result is not None


def plan(
    session: Session, row: ExecutionRow, wishes: Wishes, pinned: Circuits, edited: Circuits | None
) -> Plan:
    root = generations.find(session, row, addresses.ROOT)
    chosen: set[str] = set()
    states: set[str] = set()
    for name in wishes.items:
        if found := _unsuccessful_items(session, row, name):
            chosen.update(found)
        elif _stopped_at(session, row, name):
            states.add(name)
        else:
            raise NotFound(f"The execution {row.id} has no item with the key or id {name[:200]!r}.")
    target = None
    if wishes.corrects:
        if len(chosen) > 1:
            ids = ", ".join(addresses.to_id(address) for address in sorted(chosen)[:5])
            raise Refused(f"A patch or a result is for exactly one item, but these match: {ids}.")
        target = _target(session, row, next(iter(chosen), addresses.ROOT), wishes, pinned)
    if edited is not None:
        _check_fit(session, row, pinned, edited)
    earlier = msgpack.decode(row.plan, type=Plan)
    return replace(
        earlier,
        edition=earlier.edition + (edited is not None),
        mends=bool(chosen) or (root is not None and root.done),
        chosen=frozenset(chosen) or None,
        resend_states=frozenset(states),
        target=target,
        patch=wishes.patch,
        result=wishes.result,
    )


def not_rerun(session: Session, row: ExecutionRow, circuits: Circuits) -> list[str]:
    """The states that follow a batch with unsuccessful items, at any depth."""
    root = generations.find(session, row, addresses.ROOT)
    if root is None or not root.done:
        return []
    visited: dict[tuple[str, str], bool] = {}
    for frame in generations.unsuccessful(session, row):
        if not frame.flawed or frame.parent is None or is_item(frame):
            continue
        holder = generations.find(session, row, frame.parent)
        moved_on = isinstance(holder, PathFrame) and (holder.done or holder.child != frame.address)
        if moved_on and holder.role in ("circuit", "path") and holder.circuit in circuits:
            rank = addresses.last_number(frame.address)
            ranked = (s.name for s in circuits[holder.circuit].states.values() if s.rank == rank)
            name = next(ranked, None) if isinstance(frame, PathFrame) else frame.state
            if name is not None and name in circuits[holder.circuit].states:
                visited[holder.circuit, name] = frame.error is not None
    later = [
        name
        for (circuit_id, state), failed in visited.items()
        for name in _following(circuits[circuit_id], state, failed)
    ]
    return list(dict.fromkeys(later))


def _following(circuit: Circuit, name: str, failed: bool) -> Iterator[str]:
    first = circuit.states[name]
    fallbacks = [handler.fallback.next for handler in first.on_error if handler.fallback]
    order, seen = fallbacks if failed else [first.next], {None, name}
    for target in order:
        if target is None or target in seen:
            continue
        seen.add(target)
        state = circuit.states[target]
        if isinstance(state, Branch):
            order += [following for _, following in state.branches]
        elif not isinstance(state, Success | Fail):
            yield target
        order.append(state.next)


def _unsuccessful_items(session: Session, row: ExecutionRow, name: str) -> list[str]:
    named = item_views.named(session, row, name)
    left = [
        address
        for address in named
        if (frame := generations.find(session, row, address)) is None or frame.status != "success"
    ]
    if named and not left:
        raise Conflict(f"The item {name!r} has succeeded, so there is nothing to retry.")
    return left


def _resumes_at(frame: PathFrame) -> tuple[str, str | None]:
    """The state, and its child if the state's work is still to be done."""
    if frame.phase != "gave_up":
        return frame.state, frame.child if frame.result is None else None
    if frame.anchor is None:
        return frame.first_state, None
    return frame.anchor.state, frame.anchor.child if frame.anchor.result is None else None


def _stopped_at(session: Session, row: ExecutionRow, state: str) -> bool:
    """A call outside any batch is named by its state."""
    return any(
        isinstance(frame, PathFrame)
        and not frame.done
        and not is_inside_item(frame)
        and _resumes_at(frame)[0] == state
        for frame in generations.unsuccessful(session, row)
    )


def _target(
    session: Session, row: ExecutionRow, address: str, wishes: Wishes, circuits: Circuits
) -> str:
    """The innermost frame at which the failure under this address happened."""
    frame = generations.find(session, row, address)
    while frame is not None and frame.status != "reverted":
        if isinstance(frame, BatchFrame) or frame.done:
            raise Refused(_NAME_ONE)
        if isinstance(frame, ParallelFrame):
            frame = _stopped_path(session, row, frame, wishes)
            continue
        state, below = _resumes_at(frame)
        child = below and generations.find(session, row, below)
        is_batch = isinstance(child, BatchFrame)
        if child and (child.flawed if is_batch else not child.done):
            frame = child
            continue
        if wishes.result is not None and not isinstance(
            circuits[frame.circuit].states[state], WORK
        ):
            raise Refused(f"It stopped at {state!r}, which does no work that could have a result.")
        found: str = frame.address
        return found
    return address


def _stopped_path(
    session: Session, row: ExecutionRow, parallel: ParallelFrame, wishes: Wishes
) -> PathFrame:
    stopped: list[PathFrame] = [
        path for path in frames.children(session, row.chain, parallel) if not path.done
    ]
    named = [path for path in stopped if _resumes_at(path)[0] in wishes.items]
    failed = [path for path in stopped if path.error is not None]
    candidates = named or failed[:1] or stopped
    if len(candidates) != 1:
        states = ", ".join(repr(path.state) for path in candidates)
        raise Refused(f"Several paths stopped, at {states}. Name one of these states as the item.")
    return candidates[0]


def _check_fit(session: Session, row: ExecutionRow, pinned: Circuits, edited: Circuits) -> None:
    places = set()
    for frame in generations.unsuccessful(session, row):
        if not isinstance(frame, PathFrame):
            places.add((frame.circuit, frame.state))
        elif not frame.done:
            places.add((frame.circuit, _resumes_at(frame)[0]))
    for circuit_id, name in sorted(places):
        before = pinned[circuit_id].states.get(name) if circuit_id in pinned else None
        after = edited[circuit_id].states.get(name) if circuit_id in edited else None
        if before is not None and (after is None or _shape(after) != _shape(before)):
            change = (
                "is gone" if after is None else "has changed in a way that its work cannot follow"
            )
            raise Refused(
                f"The edited circuits do not fit this execution: it stopped at the state {name!r}"
                f" of {circuit_id!r}, which {change}. Keep that state's name and type, and its"
                " paths, variable, block size and bound circuit."
            )


def _shape(state: State) -> object:
    """What the frames of a visit depend on."""
    if isinstance(state, Parallel):
        return [name for name, _ in state.paths]
    if isinstance(state, Batch):
        undo = state.undo and _shape(state.undo)
        return (
            state.collection_variable,
            state.block_size,
            state.background,
            _shape(state.bind),
            undo,
        )
    return (
        "call"
        if state.type in ("function", "webhook")
        else (state.type, getattr(state, "circuit_id", None))
    )
