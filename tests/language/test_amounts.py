import copy
import json
import pickle
from decimal import Decimal

import pytest

from latchwork_circuits.values import decode, decode_plain, encode, from_python, parse, pretty
from tests.language.circuits import evaluate, load

AMOUNTS = [
    "10.10",
    "0.00",
    "-5.500",
    "7.0",
    "0.00000010",
    "1234567890123456.70",
    "1" + "0" * 20 + ".00",
]


@pytest.mark.parametrize("text", AMOUNTS)
def test_an_amount_keeps_its_digits(text):
    value = parse(text)
    assert encode(value).decode() == pretty(value) == from_python(value).decode() == text
    assert evaluate("{{ $ }} EUR", value) == f"{text} EUR"
    assert evaluate("{{ number($) }} EUR", text) == f"{text} EUR"
    assert encode(pickle.loads(pickle.dumps(copy.deepcopy(value)))).decode() == text


def test_a_circuit_keeps_the_amounts_written_in_it():
    circuit = load('{"A": {"type": "pass", "result": {"fee": 2.50}}}')
    assert b"2.50" in encode(load(circuit.document).states["A"].result(None, None))


def test_a_python_program_can_treat_an_amount_as_a_float():
    output = decode(from_python({"net": Decimal("10.10")}))
    assert output == {"net": 10.1}
    assert json.dumps(output) == '{"net": 10.1}'
    assert Decimal(str(output["net"])).as_tuple() == Decimal("10.10").as_tuple()
    assert type(decode_plain(b"10.10")) is float


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("0.10 + 0.20", "0.30"),
        ("10.25 - 10.25", "0.00"),
        ("sum([10.25, 10.25, 1])", "21.50"),
        ("-10.10", "-10.10"),
        ("max(1, 10.10)", "10.10"),
        ("round(24.1, 2)", "24.10"),
        ("round(-0.001, 2)", "0.00"),
        ("0.5 + 0.5", "1"),
        ("10.10 * 100", "1010"),
        ("1 / 3 + 2 / 3", "1"),
    ],
)
def test_sums_keep_the_places_of_amounts_and_products_are_shortest(expression, text):
    assert evaluate(f"{{{{ string({expression}) }}}}") == text
