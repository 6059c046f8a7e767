import copy
import json
import subprocess
import sys
from fractions import Fraction

import pytest

from latchwork_circuits.errors import DataError
from latchwork_circuits.loading import BadCircuit, Known
from latchwork_circuits.model import Retry
from latchwork_circuits.templates import FixedScope
from tests.language.circuits import batch, every_state, load, problems_of

KNOWN = Known(["work", "rows"], ["bank"], ["child"], generators=["rows"])
WORK = {"type": "function", "function_id": "work"}
HOOK = {"type": "webhook", "webhook_id": "bank"}


def without(fields, name):
    return {key: value for key, value in fields.items() if key != name}


def from_source(**source):
    return without(batch(source=source), "collection_path")


def test_every_field_reaches_the_model():
    circuit = load(every_state())
    assert (circuit.start, circuit.timeout, circuit.max_transitions) == ("Fetch page", 600, 500)
    assert circuit.sub_circuits == {"copy"}
    assert circuit.key({"period": "March"}, FixedScope()) == "March"
    [handler] = circuit.states["Fetch page"].on_error
    assert handler.retry == Retry(attempt=2, delay=0.5, step_delay=3, jitter=True)
    assert (handler.error_type, handler.fallback.next) == ("timeout_error", "Give up")
    assert circuit.states["Fetch page"].request["method"] == "GET"
    rows = circuit.states["Write rows"]
    assert (rows.max_failures, rows.degree({}, FixedScope())) == (Fraction(1, 100), 10)
    assert (rows.bind.name, rows.bind.timeout, rows.keep_results) == ("Write rows", 900, True)
    assert circuit.states["Pause"].wake_time({}, FixedScope(), 100) == 105
    assert circuit.states["Note"].result({}, FixedScope()) is None


def test_both_spellings_load_to_one_canonical_form_and_leave_data_alone():
    data = {"resultPath": 1, "on_error": {"stepDelay": 2}}
    camel = {
        "parameter": data,
        "onError": [{"errorType": "Error.TimeOut", "retry": {"stepDelay": 3}}],
        "functionId": 1234000000056789,
        "type": "function",
    }
    assert load({"A": camel}).document["A"] == {
        "type": "function",
        "start": True,
        "function_id": "1234000000056789",
        "parameters": data,
        "on_error": [{"error_type": "timeout_error", "retry": {"step_delay": 3}}],
    }


def test_a_circuit_shares_nothing_with_the_object_it_was_loaded_from():
    given = {"A": {"type": "pass", "result": [1], "resultPath": "$.r"}}
    before = copy.deepcopy(given)
    circuit = load(given)
    assert given == before
    given["A"]["result"].append(2)
    assert circuit.states["A"].result({}, FixedScope()) == [1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_loads(encoding):
    text = json.dumps(every_state(), indent="\t").replace("\n", "\r\n")
    assert load(text.encode(encoding)).document == load(every_state()).document


def test_every_problem_is_told_at_once_with_its_place():
    document = {
        "$circuit": {"max_running": 0},
        "A": {
            "type": "function",
            "start": True,
            "functionId": "wrok",
            "timeout": "5",
            "result_pth": "$.x",
            "parameters": {"a": ["$.b c"], "d": "{{ 1 + }}"},
            "on_error": [{"retry": {"delay": True}, "fallback": {"next": "Nowhere"}}],
        },
        "Lost": {"type": "circuit", "circuit_id": "child"},
    }
    with pytest.raises(BadCircuit) as caught:
        load(document, known=KNOWN)
    assert {(p.file, p.state, p.field) for p in caught.value.problems} == {
        ("sample.json", None, "$circuit.max_running"),
        ("sample.json", "A", "functionId"),
        ("sample.json", "A", "timeout"),
        ("sample.json", "A", "result_pth"),
        ("sample.json", "A", "parameters.a[0]"),
        ("sample.json", "A", "parameters.d"),
        ("sample.json", "A", "on_error[0].retry.delay"),
        ("sample.json", "A", "on_error[0].fallback.next"),
        ("sample.json", "Lost", None),
    }
    assert caught.value.sub_circuits == {"child"}


@pytest.mark.parametrize(
    ("state", "field", "words"),
    [
        (5, None, "must be an object"),
        ({}, "type", "is missing"),
        ({"type": "Pass"}, "type", "Did you mean 'pass'?"),
        ({"type": "ssh"}, "type", "Zoho's SSH connector"),
        ({"type": "active_directory"}, "type", "Zoho's Active Directory connector"),
        ({"type": "sendMail"}, "type", "Zoho's mail connector"),
        ({"type": "pass", "parameters": {}}, "parameters", "`result`"),
        ({"type": "pass", "on_error": []}, "on_error", "Only calls"),
        ({"type": "pass", "start": 1}, "start", "true or false"),
        ({"type": "pass", "input_path": "name"}, "input_path", "begins with $"),
        ({"type": "pass", "result_path": "$.a[*]"}, "result_path", "one place"),
        ({"type": "pass", "result_path": "$", "resultPath": "$"}, "resultPath", "Keep one"),
        ({"type": "pass", "\x1b[2J": 1}, r"'\x1b[2J'", "unknown field"),
        ({"type": "success", "next": "A"}, "next", "nothing can follow"),
        ({"type": "branch", "branches": []}, "branches", "is empty"),
        ({"type": "branch", "branches": [{"condition": "true"}]}, "branches[0].next", "missing"),
        ({"type": "wait"}, "duration", "or else `until`"),
        ({"type": "wait", "duration": "5"}, "duration", 'not a string ("5")'),
        ({"type": "wait", "duration": -1}, "duration", "0 or more"),
        ({"type": "wait", "duration": True}, "duration", "not a boolean"),
        ({"type": "wait", "until": "2027-01-01T08:00"}, "until", "no offset"),
        ({"type": "function"}, "function_id", "is missing"),
        ({"type": "function", "function": "work"}, "function", "Did you mean 'function_id'?"),
        (WORK | {"function_id": "rows"}, "function_id", "`source`"),
        (WORK | {"timeout": 0}, "timeout", "above 0"),
        (WORK | {"parameters": "{{ secret('A') }}"}, "parameters", "only in a webhook"),
        (WORK | {"on_error": {}}, "on_error", "a list"),
        (WORK | {"on_error": [{"error_type": "timeout"}]}, "on_error[0].error_type", "timeout_e"),
        ({"type": "circuit", "circuit_id": "chld"}, "circuit_id", "Did you mean 'child'?"),
        ({"type": "webhook"}, "webhook_id", "or else `url`"),
        ({"type": "webhook", "url": "ftp://a.example"}, "url", "http://"),
        ({"type": "webhook", "url": "https://{{ $.host }}/a"}, "url", "into the host"),
        (HOOK | {"method": "GET /"}, "method", "not an HTTP method"),
        (HOOK | {"headers": {"a b": "c"}}, "headers.a b", "header"),
        (HOOK | {"parameters": "{{ secret('A') }}"}, "parameters", "only in a webhook"),
        (batch(degree=10_001), "degree", "from 1 to 10,000"),
        (batch(degree=True), "degree", "not a boolean"),
        (batch(pace="wave"), "pace", '"waves" or "rolling"'),
        (batch(max_failures="101%"), "max_failures", "share"),
        (batch(collection_variable="$.item"), "collection_variable", "plain key"),
        (batch(source={"file": "a.csv"}), "source", "Keep one"),
        (batch(block_size=2), "undo", "is missing"),
        (batch(undo=WORK), "block_size", "only to blocks"),
        (batch(block_size=2, undo=WORK, chunk_size=2), "chunk_size", "Keep one"),
        (batch(bind={"type": "pass"}), "bind.type", "function, webhook, circuit"),
        (batch(bind=WORK | {"result_selector": 1}), "bind.result_selector", "on the batch"),
        (
            batch(bind=WORK | {"on_error": [{"fallback": {}}]}),
            "bind.on_error[0].fallback",
            "on the batch",
        ),
        (batch(timeout=5), "timeout", "on the `bind`"),
        (HOOK | {"timeout": "{{ $.a + }}"}, "timeout", "ends too early"),
        ({"type": "pass", "result": "{{ split($.a, ',')[0] }}"}, "result", "pass state first"),
        ({"type": "pass", "result": "{{ split($.a, ',').size() }}"}, "result", "pass state first"),
        (from_source(file="a.csv", encoding="base64"), "source.encoding", "not an encoding"),
        (from_source(file="a.csv", delimiter=";;"), "source.delimiter", "one character"),
    ],
)
def test_one_mistake_is_one_problem_with_a_likely_fix(state, field, words):
    [problem] = problems_of({"A": state}, known=KNOWN)
    assert (problem.state, problem.field) == ("A", field)
    assert words in problem.message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[]", "it is a list"),
        ("{}", "no states"),
        ('{"type": "pass"}', "states by name"),
        ('{"End": {"type": "pass"}}', "reserved"),
        ('{"$circut": {}, "A": {"type": "pass"}}', "Did you mean '$circuit'?"),
        ('{"A": {"type": "pass"},\n}', "line 2, column 1"),
        ('{"A": {"type": "pass"}, "A": {"type": "pass"}}', "state 'A': is given twice"),
        ('{"A": {"type": "pass", "result": [{"k": 1, "k": 2}]}}', "result[0].k: is given twice"),
    ],
)
def test_a_document_of_the_wrong_shape_is_one_problem(text, words):
    [problem] = problems_of(text.encode())
    assert words in str(problem)


def test_a_file_source_keeps_its_options_and_not_its_results():
    state = load({"A": from_source(file="$.f", headerLine=3, delimiter="\t")}).states["A"]
    assert state.source.options == {"delimiter": "\t", "header_line": 3}
    assert state.keep_results is False


@pytest.mark.parametrize("value", [0, 10_001, 1.5, "2", True])
def test_a_degree_from_the_data_is_checked(value):
    with pytest.raises(DataError, match="`degree` must be"):
        load({"A": batch(degree="$")}).states["A"].degree(value, FixedScope())


def test_a_wait_has_no_upper_limit():
    wait = load(b'{"A": {"type": "wait", "duration": 1e400}}').states["A"]
    assert wait.wake_time({}, FixedScope(), 0) > 8_000 * 365 * 86_400


def test_a_plain_circuit_loads_without_the_heavy_libraries():
    program = """
import sys
from latchwork_circuits.loading import load_circuit
load_circuit("a", {"A": {"type": "function", "function_id": "f", "parameters": "x{{ $.a[0] }}"}})
print(sys.modules.keys() & {"lark", "regex", "jsonschema", "jsonpath_ng"})
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
