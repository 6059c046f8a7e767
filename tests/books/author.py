"""Writes circuits as a sensible author might, and the work that they are given.

All work is done for a `Unit`: an employee, an order, or the whole run. Its record is `$.unit`
wherever a path stands. A debt is a unit's `ref` with the name of the state that is to settle it.
"""

import random
from dataclasses import dataclass, field

TIMEOUT = 0.5
FIELDS = ("account", "email", "address")


@dataclass
class Work:
    """What a state or a path does for one unit."""

    debts: set = field(default_factory=set)
    own: set = field(default_factory=set)  # Those debts that no path inside it looks after.
    batches: dict = field(default_factory=dict)  # By state: the work for each of its items.
    may_skip: bool = False  # It first asks whether the unit has left, and then is `final`.

    def add(self, other):
        self.debts |= other.debts
        self.batches |= other.batches


@dataclass
class Unit:
    ref: str
    debts: set
    wrong: list  # The fields of its record that need a correction.
    has_left: bool  # Nothing is owed to it any more.
    batch: str | None
    outer: "Unit | None"
    index: int


class Author:
    def __init__(self, seed):
        self._random = random.Random(f"author {seed}")
        self._room = 3 + seed % 5
        # A block or a check for failures would rightly never get past someone who has left.
        self._has_leavers = self._chance(0.2)
        self.circuits, self.states, self.units = {}, {}, {}
        self.work = {}  # By state. For a `failure` state it is the work of its whole path.
        work = Work()
        self._circuit("main", lambda it: self._path(it, 0, work))
        self.input = {"unit": self._unit("run", work, None, None, 0)}

    def edited(self, edition):
        """With another text in every payload, a new first state, and no time limits but calls'."""

        def edit(state):
            state = {name: it for name, it in state.items() if name != "block_timeout"}
            if state["type"] == "circuit":
                state.pop("timeout", None)
            if state["type"] == "webhook":
                state["parameters"] = state["parameters"] | {"memo": f"edition {edition}"}
            return state | {part: edit(state[part]) for part in ("bind", "undo") if part in state}

        circuits = {}
        for circuit_id, document in self.circuits.items():
            states = circuits[circuit_id] = {name: edit(it) for name, it in document.items()}
            first = next(name for name, it in states.items() if it.pop("start", False))
            states["Begin"] = {"type": "pass", "start": True, "next": first}
        return circuits

    def _chance(self, share):
        return self._random.random() < share

    def _name(self, word):
        name = f"{word}{len(self.work)}"
        self.work[name] = Work()
        return name

    def _add(self, document, name, state):
        document[name] = self.states[name] = state
        return name

    def _circuit(self, circuit_id, fill):
        document = self.circuits[circuit_id] = {}
        document[fill(document)]["start"] = True
        state = {"type": "circuit", "circuit_id": circuit_id}
        return state | ({"timeout": self._random.choice([3, 40])} if self._chance(0.15) else {})

    def _unit(self, ref, work, batch, outer, index):
        wrong = [name for name in FIELDS if self._chance(0.1)]
        has_left = bool(outer and outer.has_left) or (work.may_skip and index == 1)
        unit = self.units[ref] = Unit(ref, work.debts, wrong, has_left, batch, outer, index)
        parts = {
            name: [
                self._unit(f"{ref}-{name}-{place}", each, name, unit, place)
                for place in range(
                    self._random.randint(1, 3) if outer else self._random.randint(2, 6)
                )
            ]
            for name, each in work.batches.items()
        }
        record = {name: "wrong" if name in wrong else "right" for name in FIELDS}
        return record | {"ref": ref, "has_left": has_left, "parts": parts}

    def _path(self, document, depth, work):
        """It is written from its end, and gives its first state."""
        following = "End"
        for _ in range(self._random.randint(1, 2 if depth else 3)):
            kinds = [self._payment] * 3 + [self._order] * 2 + [self._mail, self._email_check]
            if depth < 3 and self._room > 0:
                kinds += [self._batch] * (3 if depth else 9) + [
                    self._sub_circuit,
                    self._parallel,
                ] * 2
            self._room -= 1
            following = self._random.choice(kinds)(document, depth, work, following)
        return following

    def _call(self, action, name, debt=None, *, is_careless=False, **more):
        """Every payload has the whole record, so any correction changes it."""
        told = {"state": name, "debt": debt, "ref": "$.unit.ref", **more}
        told |= {each: f"$.unit.{each}" for each in FIELDS}
        if self._chance(0.2):
            told |= {"execution": "$$.execution.id", "attempt": "$$.state.attempt"}
        url = f"https://{'careless' if is_careless else 'careful'}.example/{action}"
        state = {"type": "webhook", "url": url, "parameters": told, "timeout": TIMEOUT}
        return state | ({"at_most_once": True} if is_careless else {})

    def _retries(self):
        retry = {"attempt": self._random.randint(1, 2), "delay": self._random.choice([0, 1, 20])}
        retry |= {"fresh_key": True} if self._chance(0.3) else {}
        return {"retry": retry} if self._chance(0.35) else {}

    def _step(self, document, name, state, following, *handlers):
        """The handlers come before one that only tries again."""
        retries = [{"error_type": "any", **it} for it in [self._retries()] if it]
        state = {"result_path": self._random.choice([None, "$.last"]), **state, "next": following}
        on_error = [*filter(None, handlers), *retries]
        return self._add(document, name, state | ({"on_error": on_error} if on_error else {}))

    def _failure(self, document, work, **fields):
        self.work[name := self._name("GiveUp")] = work
        return self._add(document, name, {"type": "failure", **fields})

    def _tell(self, document, following):
        """A mail to the office, which the author may not want to stop at."""
        name = self._name("Tell")
        handler = self._chance(0.4) and {"error_type": "any", "fallback": {"next": following}}
        return self._step(document, name, self._call("tell", name), following, handler)

    def _giving_up(self, document, work):
        """Perhaps a handler that takes nothing back, but ends the path in a `failure` state."""
        if not self._chance(0.25):
            return None
        target = self._failure(document, work)
        target = self._tell(document, target) if self._chance(0.6) else target
        return {"error_type": "any", "fallback": {"next": target}, **self._retries()}

    def _owed(self, action, work, **more):
        """A call that settles a debt, on its own or as the whole of a sub-circuit."""
        name, is_careless = self._name(action.title()), self._chance(0.45)
        work.debts.add(name)
        work.own.add(name)
        self.work[name].debts.add(name)
        state = self._call(action, name, name, is_careless=is_careless, **more)
        # Only a call that certainly failed may be made up for in another way.
        certain = {"error_type": "any"} | ({} if is_careless else {"error_code": ["402", "422"]})
        if not self._chance(0.2):
            return name, name, state, certain
        self.work[outer := self._name("Do")].debts.add(name)
        state = self._circuit(outer.lower(), lambda it: self._step(it, name, state, "End"))
        return name, outer, state | {"result_path": None}, certain

    def _payment(self, document, depth, work, following):
        debt, name, state, certain = self._owed("pay", work)
        if not self._chance(0.2):
            return self._step(document, name, state, following, self._giving_up(document, work))
        self.work[cheque := self._name("Cheque")].debts.add(debt)
        self._step(document, cheque, self._call("pay", cheque, debt, is_careless=True), following)
        return self._step(
            document, name, state, following, certain | {"fallback": {"next": cheque}}
        )

    def _order(self, document, depth, work, following):
        charged, charge, charging, _ = self._owed("charge", work)
        _, ship, shipping, certain = self._owed("ship", work, paid_by=charged)
        handler = self._giving_up(document, work) if self._chance(0.3) else None
        if handler is None and self._chance(0.8):
            # Only once the refund is made may a retry charge again.
            end = self._failure(
                document, work, **{"retry_from": charge} if self._chance(0.4) else {}
            )
            end = self._tell(document, end) if self._chance(0.3) else end
            refund = self._name("Refund")
            refunding = self._call("refund", refund, charged, is_careless=self._chance(0.3))
            self._step(document, refund, refunding, end, self._giving_up(document, work))
            handler = certain | {"fallback": {"next": refund}} | self._retries()
        self._step(document, ship, shipping, following, handler)
        return self._step(document, charge, charging, ship)

    def _mail(self, document, depth, work, following):
        name = self._name("Mail")
        handler = self._chance(0.4) and {"error_type": "any", "fallback": {"next": following}}
        return self._step(document, name, self._call("mail", name), following, handler)

    def _branch(self, document, condition, target, following):
        state = {"type": "branch", "branches": [{"condition": condition, "next": target}]}
        return self._add(document, self._name("Check"), state | {"next": following})

    def _email_check(self, document, depth, work, following):
        failure = self._failure(document, work)
        check = self._branch(document, "$.unit.email == 'wrong'", failure, following)
        return self._payment(document, depth, work, check) if self._chance(0.7) else check

    def _holder(self, document, name, state, work, following):
        work.add(self.work[name])
        state = {"result_path": None} | state
        return self._step(document, name, state, following, self._giving_up(document, work))

    def _sub_circuit(self, document, depth, work, following):
        name = self._name("Sub")
        state = self._circuit(name.lower(), lambda it: self._path(it, depth + 1, self.work[name]))
        return self._holder(document, name, state, work, following)

    def _parallel(self, document, depth, work, following):
        name, paths = self._name("Both"), []
        for side in ("left", "right"):
            paths.append({"name": side, "root": self._path(document, depth + 1, own := Work())})
            self.work[name].add(own)
        return self._holder(document, name, {"type": "parallel", "paths": paths}, work, following)

    def _batch(self, document, depth, work, following):
        name, choice = self._name("Each"), self._random.choice
        each = self.work[name].batches[name] = Work()
        state = {
            "type": "batch",
            "collection_path": f"$.unit.parts.{name}",
            "collection_variable": "unit",
            "key": "$.unit.ref",
            "degree": choice([1, 2, 3]),
            "pace": choice(["waves", "rolling"]),
            "result_path": "$.report",
        }
        kind = choice(["circuit", "circuit", "circuit", "call", "bulk"])
        state |= getattr(self, f"_bind_{kind}")(name, depth, each)
        if retries := self._retries():
            state["bind"]["on_error"] = [{"error_type": "any", **retries}]
        if self._chance(0.2):
            state["parameters"] = {"unit": "$.unit"}
        if self._chance(0.15):
            state["max_failures"] = choice([0, 1])
        if kind != "bulk" and not self._has_leavers and self._chance(0.3):
            state |= {"block_size": choice([2, 3]), "undo": self._call("void", name)}
            state |= {"block_timeout": choice([5, 40])} if self._chance(0.3) else {}
        if not self._has_leavers and self._chance(0.2):
            condition = "$.report.succeeded < $.report.total"
            following = self._branch(document, condition, self._failure(document, work), following)
        return self._holder(document, name, state, work, following)

    def _bind_call(self, name, depth, each):
        each.debts.add(name)
        return {"bind": self._call("pay", name, name, is_careless=self._chance(0.5))}

    def _bind_bulk(self, name, depth, each):
        bind = self._bind_call(name, depth, each)["bind"]
        bind["url"] += "-all"
        bind["parameters"] = {"state": name, "debt": name, "records": "$.unit"}
        if self._chance(0.25):
            call = bind
            bind = self._circuit(name.lower(), lambda it: self._add(it, self._name("Send"), call))
        judged = {"chunk_results": "$.results", "item_fail_when": "$.paid == false"}
        return {"bind": bind, "chunk_size": self._random.randint(2, 3), **judged}

    def _bind_circuit(self, name, depth, each):
        def fill(document):
            first = self._path(document, depth + 1, each)
            if not self._has_leavers:
                return first
            each.may_skip, gone = True, self._failure(document, each, final=True)
            return self._branch(document, "$.unit.has_left == true", gone, first)

        return {"bind": self._circuit(name.lower(), fill)}
