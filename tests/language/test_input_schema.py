import socket
from decimal import Decimal
from itertools import product
from random import Random

import pytest
import regress
from jsonschema import Draft202012Validator

from latchwork_circuits.definitions.schema_patterns import matches
from latchwork_circuits.errors import DataError
from tests.language.circuits import load, problems_of


def circuit_with(schema):
    return {"$circuit": {"input_schema": schema}, "A": {"type": "pass"}}


def fault(schema, value):
    try:
        load(circuit_with(schema)).check_input(value)
    except DataError as error:
        assert error.code == "BAD_INPUT"
        return error.message
    return None


def test_bad_input_is_told_place_by_place():
    schema = {
        "required": ["period"],
        "properties": {"staff": {"items": {"$ref": "#/$defs/id"}}},
        "$defs": {"id": {"type": "string"}},
    }
    assert fault(schema, {"period": 1, "staff": ["a"]}) is None
    message = fault(schema, {"staff": ["a", 2]})
    assert "$.period is missing" in message
    assert "$.staff[1] must be text, not a number (2)" in message


def test_the_message_is_short_however_large_the_input():
    assert len(fault({"type": "object", "items": {"type": "null"}}, ["x" * 9999] * 999)) < 2000


def test_numbers_are_checked_as_they_are_written():
    assert fault({"multipleOf": 0.01}, 19.99) is None
    assert "must be a multiple of 0.01" in fault(
        {"multipleOf": 0.01}, Decimal("19.990000000000000000001")
    )
    assert fault({"maximum": 0.1, "minimum": 0.1}, 0.1) is None
    assert "at most 0.1" in fault({"maximum": 0.1}, Decimal("0.1000000000000000000001"))
    assert fault({"type": "integer"}, Decimal("1e400")) is None


def test_unique_items_tells_true_from_one():
    assert fault({"uniqueItems": True}, [[1], [True], {"a": 1}]) is None
    assert "[0] and [1]" in fault({"uniqueItems": True}, [{"a": [1]}, {"a": [1.0]}])


def test_an_older_draft_keeps_its_own_meaning():
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "null"}]}
    assert fault(schema, [None, 1]) is None
    assert "$[0]" in fault(schema, [1])


def test_a_schema_that_refers_to_itself_forever_is_an_error_and_no_crash():
    assert "refers to itself" in fault({"$ref": "#"}, 1)


@pytest.mark.parametrize(
    ("schema", "field"),
    [
        ({"type": "text"}, ".type"),
        ({"properties": {"a": {"pattern": "("}}}, ".properties.a.pattern"),
        ({"$schema": "https://schemas.example/mine"}, ".$schema"),
        ({"items": {"$ref": "#/$defs/absent"}}, ""),
        ({"required": ["a"], "items": {"$ref": "#/required"}}, ""),
    ],
)
def test_a_bad_schema_is_refused_at_load(schema, field):
    [problem] = problems_of(circuit_with(schema))
    assert problem.field == "$circuit.input_schema" + field


def test_a_remote_reference_is_refused_and_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/schema"
        [problem] = problems_of(circuit_with({"items": {"$ref": address}}))
        assert "nothing is fetched" in problem.message
        with pytest.raises(BlockingIOError):
            server.accept()


NUMBERS = {"patternProperties": {"^n": {"type": "number"}}}
HAS_A = {"properties": {"a": True}, "required": ["a"]}


@pytest.mark.parametrize("keyword", ["additionalProperties", "unevaluatedProperties"])
@pytest.mark.parametrize("others", [False, {"type": "string"}])
@pytest.mark.parametrize(
    "schema",
    [
        NUMBERS | HAS_A,
        {"allOf": [NUMBERS, True], "anyOf": [HAS_A, {"required": ["b"]}]},
        {"oneOf": [NUMBERS, HAS_A]},
        {"$ref": "#/$defs/numbers", "$defs": {"numbers": NUMBERS}},
        {"if": HAS_A, "then": NUMBERS, "else": {"properties": {"b": True}}},
        {"dependentSchemas": {"a": NUMBERS | HAS_A}},
        {"allOf": [{"additionalProperties": {"type": "number"}}]},
    ],
)
def test_keys_are_judged_as_the_library_judges_them(schema, keyword, others):
    schema = schema | {keyword: others}
    ours, theirs = load(circuit_with(schema)).check_input, Draft202012Validator(schema)
    for values in product([None, 1, "text"], repeat=3):
        value = {key: it for key, it in zip("abn", values, strict=True) if it is not None}
        if theirs.is_valid(value):
            ours(value)
        else:
            with pytest.raises(DataError):
                ours(value)


@pytest.mark.parametrize(
    ("rule", "value", "words"),
    [
        ({"title": "Month", "enum": ["May"]}, 5, 'Month ($.a) must be one of "May", not 5'),
        ({"pattern": "^x", "examples": ["x1"]}, "y", '$.a must look like "x1", not "y"'),
        ({"minLength": 1}, "", "$.a must have at least 1 character, not 0"),
        ({"type": ["integer", "null"]}, "7", 'a whole number or null, not a string ("7")'),
        ({"anyOf": [{"type": "null"}, {"required": ["b"]}]}, {}, "none of the allowed forms"),
        (
            {"properties": {"period": True}, "additionalProperties": False},
            {"peroid": 1},
            "$.a.peroid is not expected. Did you mean 'period'?",
        ),
        ({"propertyNames": {"enum": ["b"]}}, {"c": 1}, "in $.a, the name of a field must be one"),
        ({"dependentRequired": {"b": ["c"]}}, {"b": 1}, "'c'"),
    ],
)
def test_a_fault_is_told_in_plain_words(rule, value, words):
    assert words in fault({"properties": {"a": rule}}, {"a": value})


def test_patterns_are_those_of_javascript():
    assert fault({"pattern": r"^\d{4}$"}, "1234") is None
    assert fault({"pattern": r"^\d{4}$"}, "1234\n")
    assert fault({"pattern": r"^\d{4}$"}, "١٢٣٤")
    assert fault({"pattern": r"^\p{L}+$"}, "Zoë") is None
    assert fault({"patternProperties": {r"^\w$": False}}, {"é": 1}) is None
    assert fault({"pattern": r"(?i)^[\w-.]+\Z"}, "A-b.") is None


def test_random_patterns_match_as_in_an_engine_for_javascript():
    pieces = [
        *("a", ".", "$", "^", "|", "*", "?", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\b"),
        *(r"\B", "[^]", "[]", r"[\d-]", r"[^\W_]", r"[\S]", "[[]", "[.$]", r"[\b]", r"\cJ"),
        *(r"\u{1F600}", r"\ud83d\ude00", r"[\u{e9}]", r"\p{L}", r"\P{Lu}", r"\p{Script=Greek}"),
        *(r"(a)?\1", r"(?<n>1)\k<n>", "(?<!a)", r"\$", "\\\\"),
    ]
    letters = "aA1_- [$.\\\n\r\b\x1c\x85\xa0\ufeff\u2028é٣λ😀"
    random, compared = Random(0), 0
    for _ in range(300):
        pattern = "".join(random.choices(pieces, k=random.randint(1, 3)))
        try:
            theirs = regress.Regex(pattern, "u")
        except regress.RegressError:
            continue
        if any(it in pattern for it in (r"\b*", r"\b?", r"\B*", r"\B?")):
            continue  # JavaScript refuses these, though that engine does not.
        for text in ["", *letters, *("".join(random.choices(letters, k=2)) for _ in range(20))]:
            assert matches(text, pattern) == (theirs.find(text) is not None), (pattern, text)
            compared += 1
    assert compared > 5_000
