"""Loads a circuit, or refuses it with every problem that it has."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from latchwork_circuits.definitions import fields as shapes
from latchwork_circuits.definitions.calls import Known, Targets, seconds
from latchwork_circuits.definitions.document import place_of, read_document
from latchwork_circuits.definitions.graph import END, check_graph
from latchwork_circuits.definitions.reading import Fields
from latchwork_circuits.definitions.report import Report, ReportFull
from latchwork_circuits.definitions.states import Draft, read_state
from latchwork_circuits.errors import DataError, Problem, Refused
from latchwork_circuits.limits import MAX_STATES
from latchwork_circuits.model import Circuit, Json
from latchwork_circuits.values import preview

__all__ = ["BadCircuit", "Known", "load_circuit"]


class BadCircuit(Refused):
    """`sub_circuits` are those that it names, so that their problems can be told too."""

    def __init__(self, problems: str | Iterable[Problem], sub_circuits: Iterable[str] = ()) -> None:
        super().__init__(problems)
        self.sub_circuits = frozenset(sub_circuits)


def load_circuit(
    circuit_id: str,
    source: bytes | str | Mapping[str, Json],
    *,
    file: str | None = None,
    known: Known | None = None,
) -> Circuit:
    """From JSON text or its parsed form, of a circuit or of its `builder` export."""
    report, targets = Report(file), Targets(known or Known())
    with suppress(ReportFull):
        document = _states_and_settings(source, report)
        if document is not None and (circuit := _load(circuit_id, document, report, targets)):
            return circuit
    raise BadCircuit(report.problems, targets.sub_circuits)


def _states_and_settings(source: bytes | str | Mapping[str, Json], report: Report) -> Json:
    try:
        document = read_document(source, report)
    except DataError as error:
        report.add(error.message)
        return None
    if not isinstance(document, dict):
        report.add(f"a circuit is an object of states by name, not {preview(document)}")
        return None
    if isinstance(document.get("format"), str) and "nodes" in document:
        from latchwork_circuits.export.builder import read_builder

        document = read_builder(document, report)
        if document is None:
            return None
    count = len(document.keys() - {"$circuit", "$schema"})
    if count > MAX_STATES:
        report.add(f"it has {count:,} states, and {MAX_STATES:,} is the most. Split it in circuits")
    elif not count:
        report.add('it has no states. The least is {"First": {"type": "pass"}}')
    elif isinstance(document.get("type"), str) or isinstance(document.get("StartAt"), str):
        report.add('a circuit is one flat object of states by name: {"First": {"type": "pass"}}')
    else:
        return document
    return None


def _load(circuit_id: str, document: Json, report: Report, targets: Targets) -> Circuit | None:
    canonical = {key: document.pop(key) for key in ("$schema", "$circuit") if key in document}
    if not isinstance(canonical.get("$schema", ""), str):
        place_of(report, "$schema").refuse("must be text: the address of a schema, for editors")
    settings, key, check_input = None, None, None
    if "$circuit" in canonical:
        settings = Fields(shapes.Settings, canonical["$circuit"], place_of(report, "$circuit"))
        canonical["$circuit"] = settings.good
        key = settings.template("key")
        if "input_schema" in settings.good:
            from latchwork_circuits.definitions.input_schema import compile_input_schema

            schema = settings.get("input_schema")
            check_input = compile_input_schema(schema, settings.at("input_schema"))
    drafts, vertices = {}, {}
    for name, given in document.items():
        place = place_of(report, name)
        if name == END or name.startswith("$"):
            fix = report.suggest(name, ("$circuit", "$schema")) or " Rename the state"
            place.refuse(f'"End" and names that begin with $ are reserved.{fix}')
            continue
        state = read_state(name, given, place, targets)
        if isinstance(state, Draft):
            drafts[name] = state
        vertices[name] = state.vertex if isinstance(state, Draft) else state
    start = check_graph(vertices, report) if vertices else None
    if report.problems or start is None:
        return None
    for name, draft in drafts.items():
        fields = draft.fields.good
        fields.pop("start", None)
        marked = {"start": True} if name == start else {}
        canonical[name] = {"type": fields["type"], **marked, **fields}
    given = canonical.get("$circuit", {})
    return Circuit(
        id=circuit_id,
        document=canonical,
        start=start,
        states={name: draft.build() for name, draft in drafts.items()},
        sub_circuits=frozenset(targets.sub_circuits),
        check_input=check_input,
        timeout=seconds(settings, "timeout") if settings else None,
        key=key,
        **{n: given[n] for n in ("description", "max_transitions", "max_running") if n in given},
    )
