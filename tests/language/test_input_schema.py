import socket
from decimal import Decimal
from itertools import product

import pytest
from jsonschema import Draft202012Validator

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
    assert "$: 'period' is a required property" in message
    assert "$.staff[1]: 2 is not of type 'string'" in message


def test_the_message_is_short_however_large_the_input():
    assert len(fault({"type": "object", "items": {"type": "null"}}, ["x" * 9999] * 999)) < 2000


def test_numbers_are_checked_as_they_are_written():
    assert fault({"multipleOf": 0.01}, 19.99) is None
    assert "not a multiple" in fault({"multipleOf": 0.01}, Decimal("19.990000000000000000001"))
    assert fault({"maximum": 0.1, "minimum": 0.1}, 0.1) is None
    assert "maximum" in fault({"maximum": 0.1}, Decimal("0.1000000000000000000001"))
    assert fault({"type": "integer"}, Decimal("1e400")) is None


def test_unique_items_tells_true_from_one():
    assert fault({"uniqueItems": True}, [[1], [True], {"a": 1}]) is None
    assert "items 0 and 1" in fault({"uniqueItems": True}, [{"a": [1]}, {"a": [1.0]}])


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


def test_a_key_that_is_not_allowed_is_named():
    assert "the key 'peroid' is not allowed" in fault(
        {"additionalProperties": False}, {"peroid": 1}
    )
