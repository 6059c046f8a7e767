"""Seeded trials: a clear error or the right answer, and never a traceback.

With LATCHWORK_FUZZ_SECONDS=60, each property instead runs on fresh seeds for that long.
"""

import copy
import json
import os
import time
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from random import Random, randrange

import pytest

from latchwork_circuits.errors import DataError
from latchwork_circuits.export import export
from latchwork_circuits.loading import BadCircuit
from latchwork_circuits.templates import BadSyntax
from latchwork_circuits.values import as_text, encode, from_python, parse
from tests.language import generators
from tests.language.circuits import batch, error_of, evaluate, every_state, load
from tests.language.test_export import assert_nothing_overlaps


def paths_agree_with_a_plain_walk(random):
    data = generators.value(random)
    path, expected = generators.path(random, data)
    if expected is generators.ABSENT:
        assert error_of(path, data).code == "PATH_MISSING"
    else:
        assert repr(evaluate(path, data)) == repr(expected), path


def arithmetic_agrees_with_fractions(random):
    text, expected, _ = generators.arithmetic(random)
    assert Fraction(as_text(evaluate(f"{{{{ {text} }}}}"))) == expected, text


def numbers_keep_their_value(random):
    digits = str(random.randrange(10 ** random.randint(1, 22)))
    exponent = random.choice(["", f"e{random.randint(-340, 320)}"])
    text = f"{random.choice(['', '-'])}{digits[0]}.{digits[1:] or 0}{exponent}"
    assert Decimal(from_python(parse(text)).decode()) == Decimal(text)


def any_text_gives_json_or_a_clear_error(random):
    data = generators.value(random)
    before = repr(data)
    text = random.choice(
        [generators.path(random, data)[0], f"{{{{{generators.expression(random)}}}}}"]
    )
    with suppress(BadSyntax, DataError):
        result = evaluate(generators.garble(random, text), data)
        assert parse(encode(result)) == result
    assert repr(data) == before


def damaged_json_is_refused_just_when_python_refuses_it(random):
    text = generators.garble(random, json.dumps(generators.value(random)))
    try:
        expected = json.loads(text, parse_float=Decimal)
        json.dumps(expected, ensure_ascii=False, default=str).encode()
    except (ValueError, ArithmeticError):
        with pytest.raises(DataError):
            parse(text)
    else:
        with suppress(DataError):
            assert json.loads(encode(parse(text)), parse_float=Decimal) == expected


def a_graph_loads_just_when_it_is_sound(random):
    document = generators.graph(random)
    try:
        circuit = load(document)
    except BadCircuit:
        assert not generators.is_sound(document), document
    else:
        assert generators.is_sound(document), document
        assert_nothing_overlaps(export(circuit, "svg"))


def _sample():
    document = every_state()
    document["$circuit"]["input_schema"] = {
        "properties": {"a": {"$ref": "#/$defs/a"}, "b": {"pattern": "a", "multipleOf": 2}},
        "$defs": {"a": {"$id": "a", "items": {"enum": [1]}, "required": ["a"]}},
    }
    undo = {"type": "webhook", "webhook_id": "w", "timeout": 1, "fail_when": "!$", "query": {}}
    source = {"file": "$.f", "encoding": "utf-8", "delimiter": ";"}
    document["Index"] = batch(source=source, block_size=2, undo=undo, where="$", limit=1)
    del document["Index"]["collection_path"]
    return document


SAMPLES = [_sample(), parse(export(load(_sample()), "builder"))]


def a_damaged_circuit_is_refused_or_loads_whole(random):
    document = copy.deepcopy(random.choice(SAMPLES))
    for _ in range(random.randint(1, 3)):
        parts = generators.descendants(document)
        parent = random.choice([part for part in parts if generators.children(part)])
        key = random.choice([*parent] if isinstance(parent, dict) else range(len(parent)))
        old = parent.pop(key)
        odd = [10**400, Decimal("1e400"), Decimal("1.00000000000000000001"), -1, [[]], {"": {}}]
        new = [random.choice(parts), random.choice(odd), generators.value(random, 1)]
        new = copy.deepcopy(random.choice([*new, generators.garble(random, as_text(old)[:80])]))
        if isinstance(parent, list):
            parent.insert(key, new)
        elif random.random() < 0.8:
            parent[key if random.random() < 0.8 else generators.garble(random, key)] = new
    try:
        circuit = load(encode(document))
    except BadCircuit as refusal:
        assert refusal.problems
        assert all(problem.file and problem.message for problem in refusal.problems)
        return
    assert load(export(circuit, random.choice(["json", "builder"]))).document == circuit.document
    assert export(circuit, "mermaid").startswith("flowchart")
    with suppress(DataError):
        if circuit.check_input:
            circuit.check_input(generators.value(random))


TRIALS = {
    paths_agree_with_a_plain_walk: 2_000,
    arithmetic_agrees_with_fractions: 1_000,
    numbers_keep_their_value: 5_000,
    any_text_gives_json_or_a_clear_error: 3_000,
    damaged_json_is_refused_just_when_python_refuses_it: 2_000,
    a_graph_loads_just_when_it_is_sound: 1_500,
    a_damaged_circuit_is_refused_or_loads_whole: 300,
}


def seeds(count):
    seconds = float(os.environ.get("LATCHWORK_FUZZ_SECONDS", 0))
    deadline = time.monotonic() + seconds
    yield from range(0 if seconds else count)
    while time.monotonic() < deadline:
        yield randrange(2**32)


@pytest.mark.timeout(300 + float(os.environ.get("LATCHWORK_FUZZ_SECONDS", 0)))
@pytest.mark.parametrize("holds", TRIALS)
def test_the_property_holds(holds):
    for seed in seeds(TRIALS[holds]):
        try:
            holds(Random(seed))
        except BaseException as error:
            error.add_note(f"with the seed {seed}")
            raise
