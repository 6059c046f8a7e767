"""Says why work is held, and what a person can say to move it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from latchwork.choices import Choice
from latchwork.journal import doubts, item_names
from latchwork.machine import addresses
from latchwork.machine.frames import PathFrame
from latchwork.repair import visits
from latchwork.repair.chain import Chain, Hold, subject_of
from latchwork.repair.plan import Held
from latchwork_circuits.model import Batch, CallState, Json, Parallel, SubCircuit

_MOST_STATES_OFFERED = 6
# Those that a person can do something about come first.
_ORDER = ("in_doubt", "taken_back", "final", "block", "dismissed")


def explain(chain: Chain, holds: Iterable[Hold], most: int) -> list[Held]:
    first = sorted(holds, key=lambda hold: (_ORDER.index(hold.kind), hold.frame.address))[:most]
    steps = visits.steps_of(
        chain, {subject_of(it.frame) for it in first if it.kind == "taken_back"}
    )
    return [_held(chain, hold, steps.get(subject_of(hold.frame), [])) for hold in first]


def as_lines(held: Iterable[Held]) -> list[str | Choice]:
    lines: list[str | Choice] = []
    for each in held:
        lines += [each.message, *each.choices]
    return lines


def name_of(chain: Chain, subject: str) -> str:
    if subject == addresses.ROOT:
        return "The main line"
    return f"The item {item_names.path(chain.session, chain.row, subject)!r}"


def settling_choices(chain: Chain, in_doubt: Sequence[doubts.Listed]) -> tuple[Choice, ...]:
    choices, names = [], Counter((doubt.item, doubt.state) for doubt in in_doubt)
    for doubt in {it.key: it for it in reversed(in_doubt)}.values():
        state = doubt.state if names[doubt.item, doubt.state] == 1 else doubt.key
        call = naming(chain, doubt.item) | {"state": state}
        choices += [
            Choice(when=f"If {doubt.state!r} had no effect", correction=call | {"resend": True}),
            Choice(when=f"If {doubt.state!r} went through", correction=call | {"result": None}),
        ]
    return tuple(reversed(choices))


def naming(chain: Chain, subject: str) -> dict[str, Json]:
    """The shortest way to name an item that fits no other."""
    if subject == addresses.ROOT:
        return {}
    path = item_names.path(chain.session, chain.row, subject)
    if path.isprintable() and item_names.is_unique(chain.session, chain.row, path):
        return {"item": path}
    return {"item_id": addresses.to_id(subject)}


def _held(chain: Chain, hold: Hold, steps: list[visits.Step]) -> Held:
    frame, subject, reason = hold.frame, subject_of(hold.frame), hold.kind
    who, state, choices = name_of(chain, subject), frame.state, tuple[Choice, ...]()
    in_doubt = chain.doubts_under(frame) if reason in ("in_doubt", "taken_back") else []
    if in_doubt or reason == "in_doubt":
        reason, state = "in_doubt", in_doubt[0].state if in_doubt else state
        message = f"{who} has a call in doubt at {state!r}. Find out what became of it."
        own = [it for it in chain.doubts(subject, addresses.past(subject)) if it.item == subject]
        choices = settling_choices(
            chain, (own if in_doubt[:1] and in_doubt[0] in own else in_doubt)[:4]
        )
    elif reason == "taken_back":
        message, choices = _after_fallback(chain, frame, steps)
        message = f"{who} {message}"
    elif reason == "final":
        message = f"{who} ended at {state!r}, which is `final`. Dismiss it, or go back with --from."
    elif reason == "block":
        message = f"{who} waits for another item of its block, since a block runs whole."
    else:
        message = f"{who} was dismissed. Name it with --item to run it all the same."
    return Held(
        item=item_names.path(chain.session, chain.row, subject) if subject else None,
        item_id=addresses.to_id(subject) or None,
        state=state,
        reason=reason,
        message=message,
        choices=choices,
    )


def _after_fallback(
    chain: Chain, frame: PathFrame, steps: list[visits.Step]
) -> tuple[str, tuple[Choice, ...]]:
    handled, returned, item = (
        frame.last_handled,
        frame.last_returned,
        naming(chain, subject_of(frame)),
    )
    message, choices = f"ended at {frame.state!r}, and calls were made before that", []
    if handled is not None and returned is not None:
        message = (
            f"ended at {frame.state!r} after {handled.state!r} had failed and {returned.state!r}"
            " had run, which may have taken back earlier work"
        )
        failed = [at for at, it in enumerate(steps) if it.line.address == frame.address]
        failed = [at for at in failed if steps[at].line.state == handled.state]
        inside = [it for it in steps if handled.child and it.line.address.startswith(handled.child)]
        steps = steps[: failed[-1] + 1] + inside if failed else steps
        is_one_call = handled.child is None and handled.result is None
        word = {"from": handled.state} if is_one_call else {"go_on": True}
        choices.append(Choice(when="If nothing was taken back", correction=item | word))
    done = [step.line.state for step in steps if step.has_result and _does_work(chain, step)]
    if handled is not None and handled.child is not None and returned is not None:
        done.append(handled.state)
    choices += [
        Choice(when=f"If the work from {it!r} on was taken back", correction=item | {"from": it})
        for it in [*dict.fromkeys(done)][:_MOST_STATES_OFFERED]
    ]
    advice = "Say where to go back to with --from, or give that failure state a `retry_from`."
    return f"{message}. {advice}", tuple(choices)


def _does_work(chain: Chain, step: visits.Step) -> bool:
    state = chain.circuits_of(step.row)[step.line.circuit].states[step.line.state]
    return isinstance(state, CallState | SubCircuit | Parallel | Batch)
