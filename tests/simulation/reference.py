"""A second interpreter, for generated circuits only: recursive, in order, and with no journal.

It shares no code with the engine. Where the order of events would decide, it gives up.
"""

import operator
import re
from collections import Counter
from dataclasses import dataclass, field

from tests.simulation.world import fate, result_of


class Undetermined(Exception):
    pass


class Failed(Exception):
    def __init__(self, code, state, error_type="execution_failure"):
        self.told = {"state": state, "error_type": error_type, "error_code": code}


@dataclass
class Path:
    """Also stands for one item, whose `state` is its bind."""

    circuit: dict
    state: str
    data: dict
    attempt: int = 0
    status: str = "not_started"
    result: object = None  # Its output, or its error.
    handled: list = field(default_factory=list)  # The visits whose errors a fallback took.
    returned: tuple | None = None  # The last visit since then that did any work.
    has_called: bool = False
    undoing: bool = False
    children: dict = field(default_factory=dict)


@dataclass
class Batch:
    state: dict
    name: str
    items: list


def _read(path, data):
    for name in path.split(".")[1:]:
        data = data[name]
    return data


def _render(template, data):
    if isinstance(template, dict):
        return {name: _render(value, data) for name, value in template.items()}
    if template.startswith("$"):
        return _read(template, data)
    return re.sub(r"\{\{ (\S+) \}\}", lambda found: str(_read(found[1], data)), template)


def _holds(condition, data):
    path, sign, value = condition.split()
    compare = {"==": operator.eq, "<": operator.lt, ">": operator.gt}[sign]
    return compare(_read(path, data), value == "true" or int(value))


def _below(node):
    if isinstance(node, Path):
        return [*node.children.values()]
    return node.items if isinstance(node, Batch) else node


def _is_flawed(node):
    if isinstance(node, Batch) and any(item.status != "success" for item in node.items):
        return True
    return any(map(_is_flawed, _below(node)))


def _has_called(node):
    return getattr(node, "has_called", False) or any(map(_has_called, _below(node)))


def _statuses(node):
    own = Counter(item.status for item in node.items) if isinstance(node, Batch) else Counter()
    return sum(map(_statuses, _below(node)), own)


def _counts(statuses):
    always = {"succeeded": statuses["success"], "failed": statuses["failure"]}
    rare = {name: statuses[name] for name in ("reverted", "not_started") if statuses[name]}
    return {"total": statuses.total(), **always, **rare}


class Reference:
    def __init__(self, scenario):
        self.scenario = scenario
        self.by_handler, self.blocks_around = False, 0
        self.root = self._new_path("main", scenario.input)

    def play(self, round_number):
        """The first execution, and then each retry: its outcome, and the calls that it makes."""
        root, self.round, self.made = self.root, round_number, set()
        self.mending, self.opened = root.status == "success", set()
        self._go_on(root)
        status = "partial" if root.status == "success" and _is_flawed(root) else root.status
        outcome = {"status": status, "items": _counts(_statuses(root)), "calls": self.made}
        if not self.mending:
            outcome["error" if status == "failure" else "output"] = root.result
        return outcome

    def _new_path(self, circuit_id, data):
        circuit = self.scenario.circuits[circuit_id]
        return Path(circuit, next(name for name in circuit if circuit[name].get("start")), data)

    def _first_look(self, node):
        """A retry of a partial execution mends each thing once."""
        first = id(node) not in self.opened
        self.opened.add(id(node))
        return first and self.mending

    def _mend(self, node):
        if not _is_flawed(node):
            return
        if isinstance(node, Batch):
            self._sweep(node)
        elif isinstance(node, list) or self._first_look(node):
            for child in _below(node):
                self._mend(child)

    def _go_on(self, path):
        if path.status == "success":
            self._mend(path)
            return
        if path.status == "failure" and path.circuit[path.state]["type"] == "failure":
            self._after_failure_state(path)
        if self._first_look(path):
            current = self._visit(path.state, path.data)
            for visit, child in path.children.items():
                if visit != current:
                    self._mend(child)
        try:
            while path.state != "End":
                path.state, path.attempt = self._step(path), 0
            path.status, path.result = "success", path.data
        except Failed as error:
            path.status, path.result = "failure", error.told

    def _after_failure_state(self, path):
        if bool(path.handled) == bool(path.returned):
            raise Undetermined("what a person says about a path that is held")
        name, data, attempt, output = path.returned or path.handled.pop()
        child, state = path.children.get(self._visit(name, data)), path.circuit[name]
        behind = [it for it in path.children.values() if it is not child]
        if any(map(_is_flawed, behind + (_below(child) if child else []))):
            raise Undetermined("the order in which earlier failures are mended")
        if child is None:
            is_done_again = self.by_handler and not state.get("at_most_once")
        else:
            is_done_again = _is_flawed(child)
        if path.returned and not is_done_again:
            path.state, path.data, path.attempt = state["next"], output, 0
        else:
            path.state, path.data, path.attempt = name, data, attempt
            path.returned = path.handled and path.handled[-1]
            # What came after that visit made no call, and is visited anew.
            visits = [*path.children]
            for visit in visits[visits.index(self._visit(name, data)) + 1 :] if child else ():
                del path.children[visit]

    def _visit(self, name, data):
        return name, *(data.get(loop) for loop in self.scenario.loops_around.get(name, ()))

    def _step(self, path):
        name, state = path.state, path.circuit[path.state]
        match state["type"]:
            case "failure":
                raise Failed("FAILURE_STATE", name)
            case "wait":
                return state["next"]
            case "branch":
                [branch] = state["branches"]
                return (branch if _holds(branch["condition"], path.data) else state)["next"]
            case "pass":
                turn = state["result"] and _read(state["result_path"], path.data) + 1
                path.data = path.data | {state["result_path"][2:]: turn}
                return state["next"]
        try:
            result, target, handled = self._with_retries(path, state), state["next"], False
        except Failed as error:
            if "fallback" not in (handler := _handler(state, error)):
                raise
            result, target = {"code": error.told["error_code"]}, handler["fallback"]["next"]
            handled = True
        output = path.data | {name: result} if "result_path" in state else result
        visit, child = (name, path.data, path.attempt, output), self._visit(name, path.data)
        child = path.children.get(child)
        if handled:
            path.handled = [*(it for it in path.handled if it[0] != name), visit]
            path.returned = None
        elif child is None or _has_called(child) or _is_flawed(child):
            path.returned = visit
        path.data = output
        return target

    def _with_retries(self, path, state):
        retries, by_handler = 0, self.by_handler
        while True:
            path.attempt += 1
            self.by_handler = by_handler or retries > 0
            try:
                return self._work(path, state)
            except Failed as error:
                retries += 1
                allowed = _handler(state, error).get("retry", {"attempt": 0})["attempt"]
                stopped = (
                    state["type"] == "batch" and error.told["error_code"] == "TOO_MANY_FAILURES"
                )
                if retries > allowed or stopped:
                    raise
            finally:
                self.by_handler = by_handler

    def _work(self, path, state):
        payload = path.data
        if state["type"] != "batch" and "parameters" in state:
            payload = _render(state["parameters"], payload)
        if state["type"] == "function":
            return self._call(path, state, payload["at"])
        visit = self._visit(path.state, path.data)
        if visit not in path.children:
            path.children[visit] = self._new_child(path, state, payload)
        child = path.children[visit]
        if state["type"] == "batch":
            return self._run_batch(child)
        branches = child if state["type"] == "parallel" else [child]
        unfinished = [it for it in branches if it.status != "success" or _is_flawed(it)]
        for branch in branches:
            self._go_on(branch)
        if failed := [it.result for it in branches if it.status == "failure"]:
            if len(unfinished) > 1:
                raise Undetermined("how far the other paths came before they were cancelled")
            raise Failed(failed[0]["error_code"], failed[0]["state"], failed[0]["error_type"])
        if state["type"] == "circuit":
            return child.result
        return {it["name"]: end.result for it, end in zip(state["paths"], child, strict=True)}

    def _new_child(self, path, state, payload):
        if state["type"] == "circuit":
            return self._new_path(state["circuit_id"], payload)
        if state["type"] == "parallel":
            return [Path(path.circuit, it["root"], payload) for it in state["paths"]]
        listed = state.get("collection_path") or state["source"]["parameters"]["list"]
        values = _read(listed, payload)
        inputs = [_render(state["parameters"], payload | {"item": value}) for value in values]
        return Batch(state, path.state, [Path({}, path.state, data) for data in inputs])

    def _call(self, path, state, trail):
        self.made.add((trail, path.attempt))
        outcome = fate(self.scenario.seed, trail, path.attempt, self.round)
        if outcome == "hangs" and (state.get("at_most_once") or self.blocks_around):
            raise Undetermined("what a person says about a call in doubt")
        if outcome == "hangs":
            path.has_called = True
            raise Failed("EXC_TME_EXC", path.state, "timeout_error")
        if outcome == "raises" or (outcome == "declines" and "fail_when" in state):
            raise Failed("BROKE" if outcome == "raises" else "REJECTED", path.state)
        path.has_called = True
        return result_of(trail, outcome)

    def _run_batch(self, batch):
        stopped, state, items = self._sweep(batch), batch.state, batch.items
        errors = [
            {"index": index, "key": index if "key" in state else None, **item.result}
            for index, item in enumerate(items)
            if item.status == "failure"
        ]
        if stopped and len(errors) < len(items):
            raise Failed("TOO_MANY_FAILURES", batch.name)
        if items and not any(item.status == "success" for item in items):
            if "block_size" in state:
                raise Failed("ALL_BLOCKS_FAILED", batch.name)
            shared = {error["error_type"] for error in errors}
            raise Failed("ALL_ITEMS_FAILED", batch.name, *(shared if len(shared) == 1 else ()))
        results = [item.result if item.status == "success" else None for item in items]
        counts = _counts(Counter(item.status for item in items))
        if partial := sum(item.status == "success" and _is_flawed(item) for item in items):
            counts["partial"] = partial
        return counts | {"results": results, "errors": errors}

    def _sweep(self, batch):
        """Whether it stopped for `max_failures`."""
        self.blocks_around += "undo" in batch.state
        stopped = self._sweep_blocks(batch)
        self.blocks_around -= "undo" in batch.state
        return stopped

    def _sweep_blocks(self, batch):
        state, failures = batch.state, 0
        size, most = state.get("block_size", 99), state.get("max_failures", 99)
        for start in range(0, len(batch.items), size):
            block, spoilt = batch.items[start : start + size], False
            due = [it for it in block if it.status != "success" or self._wants_mending(it)]
            racing = state["pace"] == "rolling" and 1 < state["degree"] < len(due)
            while due and failures <= most and not spoilt:
                wave, due = due[: state["degree"]], due[state["degree"] :]
                failures += sum(not self._run_item(state, item) for item in wave)
                spoilt = "undo" in state and any(
                    item.status == "failure" or _is_flawed(item) for item in wave
                )
                if racing and (spoilt or failures > most):
                    raise Undetermined("which items had begun")
            for item in reversed(block if spoilt else []):
                if item.status == "success":
                    item.attempt = 0
                    failures += not self._undo(item)
            if failures > most:
                return True
        return False

    def _wants_mending(self, item):
        return self.mending and id(item) not in self.opened and _is_flawed(item)

    def _run_item(self, state, item):
        if item.status == "success":
            self._mend(item)
            return True
        if item.undoing:
            item.children = {}
            if not self._undo(item):
                return False
        if item.status == "reverted":
            item.children, item.has_called = {}, False
        self.opened.add(id(item))
        try:
            item.result, item.status = self._with_retries(item, state["bind"]), "success"
        except Failed as error:
            item.result, item.status = error.told, "failure"
        return item.status == "success"

    def _undo(self, item):
        item.attempt += 1
        try:
            self._call(item, {}, item.data["at"] + "/undo")
        except Failed:
            item.status, item.undoing = "failure", True
            item.result = Failed("UNDO_FAILED", item.state).told
            return False
        item.status, item.undoing, item.attempt = "reverted", False, 0
        return True


def _handler(state, error):
    kinds = ("any", error.told["error_type"])
    return next((it for it in state.get("on_error", ()) if it["error_type"] in kinds), {})
