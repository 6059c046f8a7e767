"""Writes what a person said about an item into its frames, before anything runs."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

from msgspec.structs import replace

from latchwork.choices import question
from latchwork.errors import Conflict, Refused
from latchwork.journal import doubts, item_names
from latchwork.journal.item_pages import StoredItems
from latchwork.machine import addresses, calls, chunks, items, overrides
from latchwork.machine.frames import (
    BatchFrame,
    Correction,
    ParallelFrame,
    PathFrame,
    Resumption,
    Visit,
    is_item,
)
from latchwork.repair import advice, resuming, rewinding, visits
from latchwork.repair.chain import Chain, Hold
from latchwork.repair.wishes import Instruction
from latchwork_circuits.model import Approval, CallState, EventWait, Json, SubCircuit
from latchwork_circuits.suggestions import did_you_mean
from latchwork_circuits.values import decode, encode, merge_patch

_BY_PERSON = Resumption()


class Corrector:
    """Corrects one item, or the main line. It raises Refused if what was said is not clear."""

    def __init__(self, chain: Chain, subject: str, by: str, steps: Sequence[visits.Step]) -> None:
        self._chain, self._subject, self._by, self._steps = chain, subject, by, steps
        self._who = advice.name_of(chain, subject)
        self.chosen = {subject}

    def apply(self, said: Instruction) -> None:
        top = self._top()
        if top.status == "success" and not (said.settles and self._doubts()):
            raise Conflict(f"{self._who} has succeeded, so there is nothing to retry.")
        self._choose_chunk(top)
        if not said.corrects:
            return
        target = self._settle(said) if said.settles else None
        if said.from_state is not None:
            target = self._go_back(said.from_state)
        if said.go_on:
            target = self._go_on(None if said.settles else said.state)
        if said.patch is not None:
            if self._takes_patch_in_input(top):
                self._patch_input(decode(said.patch))
            else:
                self._patch(self._stopped_at(said.state, target), decode(said.patch))

    def patchable(self) -> list[tuple[PathFrame, bytes]]:
        """Each path that a patch could be for, with the data that the patch would change."""
        top = self._top()
        if top.status == "success":
            return []
        if self._takes_patch_in_input(top):
            return [(top, top.input)]
        return [(frame, frame.data) for frame in self._stopped(top, False)]

    def _takes_patch_in_input(self, top: PathFrame) -> bool:
        is_record = is_item(top) and self._chain.batch_state(top).chunk_results is not None
        if is_record or top.status == "reverted":
            return True
        # A held path has no place to go on at, but inside an undone item it starts anew anyway.
        return self._chain.is_undone(top.address) and any(
            rewinding.after_failure_state(self._chain, copy(it), _BY_PERSON)
            for it in self._gave_up(top)
        )

    def _top(self) -> PathFrame:
        chain, subject = self._chain, self._subject
        found: PathFrame | None = chain.find(subject)
        if found is not None:
            return found
        if (batch := item_names.batch_of(chain.session, chain.row, subject)) is None:
            raise Refused("It was stopped before it began, so there is nothing to correct.")
        stored = StoredItems(chain.session, chain.row.chain, batch.address, chain.row.generation)
        index = addresses.last_number(subject)
        item = items.new_item(batch, stored.entry(index), 0)
        item.status = "success" if index in stored.span_with(index).outputs else "not_started"
        assert item.item is not None
        item.overrides = item.corrections = overrides.for_item(batch.overrides, item.item)
        return item

    def _edit(self, frame: Any) -> Any:
        corrected = self._chain.corrected
        return corrected.get(frame.address) or corrected.setdefault(frame.address, copy(frame))

    def _note(self, kind: Any, frame: PathFrame, state: str, **more: Any) -> None:
        at, top = self._chain.row.started_at, self._edit(self._top())
        said = Correction(kind=kind, by=self._by, at=at, circuit=frame.circuit, state=state, **more)
        top.corrections = (*top.corrections, said)

    def _carrier(self, top: PathFrame) -> PathFrame | None:
        """The record that carries this one's chunk, if that must stay together."""
        if top.carrier is not None:
            carrier = self._chain.find(addresses.below(top.parent or "", top.carrier))
            rides = addresses.last_number(top.address) in (carrier.members or ())
            return carrier if rides and resuming.keeps_chunk(carrier) else None
        return top if resuming.keeps_chunk(top) else None

    def _choose_chunk(self, top: PathFrame) -> None:
        if (carrier := self._carrier(top)) is not None:
            others = (addresses.below(top.parent or "", index) for index in carrier.members or ())
            self.chosen |= {carrier.address, *others}

    def _doubts(self) -> list[doubts.Listed]:
        return self._chain.doubts(self._subject, addresses.past(self._subject))

    def _refuse_with_doubts(self, lead: str, in_doubt: Sequence[doubts.Listed]) -> Refused:
        choices = advice.settling_choices(self._chain, in_doubt[:4])
        return Refused(question(lead, *choices))

    def _settle(self, said: Instruction) -> PathFrame:
        everywhere = self._doubts()
        own = [it for it in everywhere if it.item == self._subject]
        meant = [it for it in own if said.state in (None, it.state, it.key)]
        place = meant[0].address if meant else self._subject
        if said.result is not None and self._chain.is_undone(place):
            lead = (
                "The item around this call was undone and starts anew, so the call will be made"
                " again and no result can stand for it. If it went through, take it back first."
            )
            raise self._refuse_with_doubts(lead, meant)
        if len(meant) > 1:
            lead = f"{self._who} has {len(meant)} calls in doubt. Name one with --state."
            raise self._refuse_with_doubts(lead, meant)
        if meant:
            return self._settle_doubt(meant[0], said.result)
        if said.resend or said.state is None:
            where = "" if said.state is None else f" at {said.state!r}"
            lead = f"{self._who} has no call of its own in doubt{where}."
            if not everywhere and said.resend:
                lead += " One that failed is sent again without --resend."
            elif not everywhere:
                lead += " To supply the result of a call that failed, name it with --state."
            raise self._refuse_with_doubts(lead, everywhere)
        return self._supply(said.state, said.result or b"null")

    def _settle_doubt(self, doubt: doubts.Listed, result: bytes | None) -> PathFrame:
        chain = self._chain
        frame: PathFrame = self._edit(chain.find(doubt.address) or self._top())
        packed = result and chain.packer.adopt(result)
        fate = "failed" if result is None else "returned"

        def settled(visit: Visit | None) -> Visit | None:
            if visit and visit.call and frame.key_of(visit.call, visit) == doubt.key:
                call = replace(visit.call, fate=fate)
                return replace(visit, call=call, result=packed, supplied=bool(packed))
            return visit and replace(visit, earlier=settled(visit.earlier))

        if frame.call is not None and frame.key_of(frame.call) == doubt.key:
            frame.call = replace(frame.call, fate=fate)
            frame.result, frame.supplied = packed, result is not None
            if frame.child is not None and result is None:
                chunks.dissolve(frame)  # Its circuit has ended, so a new one must send the chunk.
        frame.last_handled = settled(frame.last_handled)
        chain.settled.add(doubt.key)
        self._note("resend" if result is None else "result", frame, doubt.state)
        return frame

    def _supply(self, state_name: str, result: bytes) -> PathFrame:
        frame = self._stopped_at(state_name, None, holders=True)
        state = calls.state_in(self._chain.circuits, frame)
        if not isinstance(state, CallState | EventWait | SubCircuit) or frame.carrier is not None:
            raise Refused(f"A result cannot be supplied for {state_name!r}, which makes no call.")
        if isinstance(state, SubCircuit) and self._holds_approval(state.circuit_id):
            raise Refused(
                f"A result cannot be supplied for {state_name!r}, since that would skip the"
                " approval inside it. Name a call inside it with --state."
            )
        if in_doubt := self._chain.doubts_under(frame):
            raise self._refuse_with_doubts("A call inside it is in doubt. Settle that.", in_doubt)
        frame.result, frame.supplied = self._chain.packer.adopt(result), True
        frame.phase = "work"
        self._note("result", frame, frame.state)
        return frame

    def _holds_approval(self, circuit_id: str) -> bool:
        circuits, below = self._chain.circuits, [circuit_id]
        for each in below:
            below += [it for it in circuits[each].sub_circuits if it not in below]
        return any(isinstance(it, Approval) for at in below for it in circuits[at].states.values())

    def _stopped(self, frame: Any, holders: bool) -> Iterator[PathFrame]:
        """The innermost paths that stopped, each set where it would go on."""
        chain = self._chain
        if isinstance(frame, ParallelFrame):
            for path in chain.children(frame):
                yield from self._stopped(path, holders)
        if not isinstance(frame, PathFrame) or frame.done:
            return
        if frame.phase == "gave_up":
            ended, frame = frame, copy(frame)
            if (reason := rewinding.after_failure_state(chain, frame, _BY_PERSON)) is not None:
                held = advice.explain(chain, [Hold(reason, ended)], 1)
                raise Refused(question(*advice.as_lines(held)))
        child: Any = None if frame.child is None or frame.supplied else chain.find(frame.child)
        has_items = isinstance(child, BatchFrame) and child.phase != "collect"
        is_leaf = child is None or (isinstance(child, BatchFrame) and not has_items)
        if is_leaf or (child.done and not child.flawed) or (holders and not has_items):
            yield frame
        if not is_leaf:
            yield from self._stopped(child, holders)

    def _stopped_at(
        self, state: str | None, known: PathFrame | None, *, holders: bool = False
    ) -> PathFrame:
        stopped = [*self._stopped(self._top(), holders)]
        found = [it for it in stopped if state in (None, it.state)]
        if known is not None:
            found = [it for it in stopped if it.address.startswith(known.address)]
        if len(found) > 1:
            found = [it for it in found if it.error and not it.error.in_doubt] or found
        if not stopped:
            raise Refused(
                f"{self._who} stopped in a batch, so a patch or a result needs exactly one item"
                " of that batch named."
            )
        if len(found) != 1:
            states = ", ".join(repr(it.state) for it in stopped)
            raise Refused(f"{self._who} stopped at {states}. Name one of these with --state.")
        self._chain.corrected[found[0].address] = frame = copy(found[0])
        return frame

    def _patch(self, frame: PathFrame, patch: Json) -> None:
        chain = self._chain
        if resuming.take_late_result(chain, frame):
            raise Refused(
                f"The call at {frame.state!r} went through after its timeout, so a patch cannot"
                " change it. Retry without one, or go back with --from."
            )
        if frame.call is not None and frame.call.fate == "in_doubt":
            lead = (
                f"The call at {frame.state!r} is in doubt, so its payload cannot be changed yet."
                " Say what became of it, together with the patch."
            )
            raise self._refuse_with_doubts(lead, chain.doubts_under(frame))
        if frame.call is not None and frame.call.data is None:
            frame.call = replace(frame.call, data=frame.data)
        before, data = frame.data, chain.packer.unpack(frame.data)
        frame.data = chain.packer.pack(merge_patch(data, patch))
        # If the path gives up again, it comes back to the same input, which must hold the patch.
        if frame.last_returned is not None and frame.last_returned.output == before:
            frame.last_returned = replace(frame.last_returned, output=frame.data)
        if frame.role == "item" or (frame.state, frame.input) == (frame.first_state, before):
            frame.input = frame.data
        elif frame.role == "undo":
            return
        replaced = encode(overrides.touched_by(patch, data))
        self._note("patch", frame, frame.state, patch=encode(patch), replaced=replaced)
        if self._subject and not is_item(frame):
            self._carry_to_input(patch, data)

    def _carry_to_input(self, patch: Json, data: Json) -> None:
        """The parts of a patch that correct the item's own input are made there too."""
        packer, top = self._chain.packer, self._edit(self._top())
        given = packer.unpack(top.input)
        if all(isinstance(it, dict) for it in (patch, data, given)):
            flows_through = given.keys() <= data.keys()
            own = {
                key: change
                for key, change in patch.items()
                if (
                    given[key] == data.get(key)
                    if key in given
                    else flows_through and key not in data
                )
            }
            top.input = packer.pack(merge_patch(given, own))

    def _patch_input(self, patch: Json) -> None:
        packer, top = self._chain.packer, self._edit(self._top())
        if self._carrier(top) is not None:
            lead = "Its chunk may have had an effect, and must be sent as it was."
            raise self._refuse_with_doubts(lead, self._doubts())
        data = packer.unpack(top.input)
        top.input = packer.pack(merge_patch(data, patch))
        replaced = encode(overrides.touched_by(patch, data))
        self._note("patch", top, top.state, patch=encode(patch), replaced=replaced)

    def _go_on(self, state: str | None) -> PathFrame:
        """At a state whose error was handled, or else after the last call that returned."""
        self._require_no_doubt("--go-on")
        found = [
            (frame, visit)
            for frame in self._gave_up(self._top())
            for visit in rewinding.places_to_go_on(frame)
            if visit.state == state or (state is None and visit is frame.last_handled)
        ]
        if not found:
            where = "" if state is None else f" at {state!r}"
            raise Refused(f"{self._who} did not give up after an error{where}, so it cannot go on.")
        if state is None and len(found) > 1:
            states = ", ".join(repr(visit.state) for _, visit in found)
            raise Refused(f"{self._who} could go on at {states}. Name one of these with --state.")
        ended, visit = found[0]
        frame: PathFrame = self._edit(ended)
        if visit.output is None:
            rewinding.return_to(frame, visit)
        else:
            rewinding.go_on_after(self._chain, frame, visit, _BY_PERSON)
        return frame

    def _gave_up(self, frame: Any) -> Iterator[PathFrame]:
        """The paths that ended in a `failure` state, each before those inside it."""
        if isinstance(frame, ParallelFrame):
            for path in self._chain.children(frame):
                yield from self._gave_up(path)
        elif isinstance(frame, PathFrame) and not frame.done:
            if frame.phase == "gave_up":
                yield frame
                rewinding.after_failure_state(self._chain, frame := copy(frame), _BY_PERSON)
            if frame.child is not None:
                yield from self._gave_up(self._chain.find(frame.child))

    def _require_no_doubt(self, option: str) -> None:
        if in_doubt := self._doubts():
            lead = (
                f"{self._who} has a call in doubt. Say what became of it, with or before {option}."
            )
            raise self._refuse_with_doubts(lead, in_doubt)

    def _go_back(self, state: str) -> PathFrame:
        chain, steps, top = self._chain, self._steps, self._top()
        self._require_no_doubt("--from")
        if top.role == "undo":
            raise Refused(
                f"{self._who} is undone first and then starts anew, so it needs no --from."
            )
        at = max((at for at, it in enumerate(steps) if it.line.state == state), default=None)
        if at is None or (found := chain.find(steps[at].line.address)) is None:
            visited = [*dict.fromkeys(step.line.state for step in steps)]
            names = ", ".join(map(repr, visited[:20])) or "no state yet"
            hint = did_you_mean(state, visited)
            raise Refused(f"{self._who} did not visit {state!r}.{hint} It visited {names}.")
        frame: PathFrame = self._edit(found)
        if state not in chain.circuits[frame.circuit].states:
            raise Refused(f"The edited circuit {frame.circuit!r} has no state {state!r}.")
        if is_item(frame):
            rewinding.start_again(chain, frame)
            chain.gone_back[frame.address] = steps[at].as_visit(0)
        else:
            rewinding.start_anew_at(chain, frame, steps[at].as_visit(frame.lap), steps[at])
            self._lead_to(frame, steps[:at], steps[at].line.time)
        self._note("from", frame, state)
        return frame

    def _lead_to(
        self, frame: PathFrame | ParallelFrame, earlier: Sequence[visits.Step], time: float
    ) -> None:
        """Sets each frame above back to the visit that holds this one."""
        while frame.address != self._subject and frame.parent is not None:
            holder = self._edit(self._chain.find(frame.parent))
            if isinstance(holder, PathFrame) and (holder.done or holder.child != frame.address):
                step = next(it for it in reversed(earlier) if it.line.address == holder.address)
                lap = addresses.last_number(addresses.above(frame.address))
                visit = replace(step.as_visit(lap), lap=lap, attempt=1, child=frame.address)
                rewinding.return_to(holder, visit)
                self._chain.gone_back[holder.address] = replace(visit, entered_at=time)
            holder.done, holder.output, holder.overrides = False, None, frame.overrides
            frame = holder
