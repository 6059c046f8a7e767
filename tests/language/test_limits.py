"""Each limit is tried in a process of its own, which the system stops at a cap on memory or CPU."""

import subprocess
import sys

import pytest

pytest.importorskip("resource")

PRELUDE = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

from latchwork_circuits.errors import DataError, Refused
from latchwork_circuits.export import FORMATS, export
from latchwork_circuits.loading import load_circuit
from latchwork_circuits.templates import BadSyntax, FixedScope, compile_template
from latchwork_circuits.values import from_python, parse

MB = 1 << 20

def load(document):
    return load_circuit("sample", document)

def run(template, data=None):
    return compile_template(template)(data, FixedScope())

def refused(words, function, *arguments):
    try:
        function(*arguments)
    except (DataError, Refused, BadSyntax) as error:
        assert words in str(error), str(error)[:500]
    else:
        raise AssertionError(f"not refused: {words}")

def chain(count, **fields):
    states = {f"S{n}": {"type": "pass", "next": f"S{n + 1}", **fields} for n in range(count - 1)}
    return states | {f"S{count - 1}": {"type": "success"}}

def nested(depth, value, wrap=lambda inner: [inner]):
    for _ in range(depth):
        value = wrap(value)
    return value

def doubled(times):
    return nested(times, ["x"], lambda inner: [inner, inner])
"""

TRIALS = {
    "states": """
assert len(load(chain(10_000)).states) == 10_000
refused("10,001 states", load, chain(10_001))
refused("no way out", load, chain(10_000) | {"S9999": {"type": "pass", "next": "S1"}})
""",
    "problems": """
refused("more problems than", load, chain(10_000, next="S12x"))
refused("more problems than", load, {"A": {"type": "branch", "branches": [1] * MB}})
refused("more problems than", load, {"A": {"type": "pass", **{f"k{n}": 0 for n in range(99_999)}}})
""",
    "pictures": """
choice = [{"condition": "$", "next": "S999"}]
circuit = load(chain(1_000, type="branch", branches=choice))
assert all(len(export(circuit, format)) < 10 * MB for format in FORMATS)
""",
    "circuit size": """
assert load({"A": {"type": "pass", "result": "x" * (10 * MB - 100)}}).start == "A"
refused("larger than 10 MB", load, b" " * (10 * MB + 1))
refused("larger than 10 MB", load, {"A": {"type": "pass", "result": "x" * 10 * MB}})
refused("larger than", load, {"A": {"type": "pass", "result": doubled(100)}})
""",
    "parallels": """
def parallels(depth):
    paths = lambda n: [{"name": "p", "root": f"S{n + 1}"}]
    states = {f"S{n}": {"type": "parallel", "paths": paths(n)} for n in range(depth)}
    return states | {f"S{depth}": {"type": "pass"}}
assert "<svg" in export(load(parallels(100)), "svg")
refused("more than 100 deep", load, parallels(101))
refused("more than 100 deep", load, parallels(9_999))
""",
    "expression length": """
assert run("{{" + "1+" * 4_999 + "11}}") == 5_010
assert run("{{" + "(" * 4_999 + "1" + ")" * 4_999 + "}}") == 1
refused("10,000 characters", run, "{{" + "1+" * 5_000 + "1}}")
refused("10,000 characters", run, "{{ '" + "a" * 9 * MB)
refused("10,000 characters", run, "$" + ".a" * 5_000)
branches = [{"condition": "true||" * 2_000 + "true", "next": "End"}]
refused("10,000 characters", load, {"A": {"type": "branch", "branches": branches}})
""",
    "expression depth": """
deepest = nested(198, "{{" + "trim(" * 99 + "' a'" + ")" * 99 + "}}")
state = load({"A": {"type": "pass", "result": deepest}}).states["A"]
assert state.result(None, FixedScope()) == nested(198, "a")
refused("nested more than 100", run, "{{" + "!" * 9_000 + "true}}")
refused("nested more than 100", run, "{{" + "[" * 4_000 + "]" * 4_000 + "}}")
refused("nested more than 100", run, "$" + "[?@" * 2_000 + "]" * 2_000)
""",
    "json depth": """
refused("more than 200 deep", parse, b"[" * 50 * MB)
refused("more than 200 deep", from_python, nested(10_000, 1))
refused("more than 200 deep", load, b'{"A":' * 100_000)
""",
    "value size": """
assert len(parse(b'"' + b"x" * (128 * MB - 2) + b'"')) == 128 * MB - 2
refused("larger than 128 MB", parse, b" " * (128 * MB + 1))
refused("larger than 128 MB", from_python, ["x" * MB] * 10_000)
refused("larger than 128 MB", from_python, doubled(100))
""",
    "built values": """
text = "x" * 50 * MB
refused("larger than 128 MB", run, "{{ $ }}" * 100, text)
refused("larger than 128 MB", run, "{{" + "$+" * 100 + "$}}", text)
refused("larger than 128 MB", run, "{{ join(split('a,' + 'b,c,d,e,f', ','), $) }}", text)
refused("larger than 128 MB", run, "{{ split($, '') }}", text)
del text
refused("larger than 128 MB", run, "{{ string($) }}", doubled(100))
assert run("{{ $[0] == $[1] }}", [doubled(100), doubled(100)]) is True
refused("4,000 digits", run, "{{" + "$*" * 1_000 + "$}}", 10**3_000)
refused("4,000 digits", run, "{{ number($) }}", "1e999999999")
refused("4,000 digits", parse, b"1" * 20 * MB)
""",
    "built values together": """
text = "x" * 50 * MB
refused("384 MB in all", run, [["{{ $ }}!"]] * 100, text)
refused("384 MB in all", run, {f"k{n}": "{{ $ + '!' }}" for n in range(100)}, text)
refused("384 MB in all", run, "{{ max(" + "upper($), " * 100 + "$) }}", text)
refused("384 MB in all", run, "{{" + "upper($) + (" * 40 + "$" + ")" * 40 + "}}", text)
refused("384 MB in all", run, ["{{ split($, 'y') + split($, 'z') }}"] * 100, text)
grow = compile_template("{{ $" + " + '!'" * 20 + " }}")
assert [len(grow(text, FixedScope())) for _ in range(9)] == [50 * MB + 20] * 9
""",
    "searches": """
refused("too many times", run, "$" + "..*" * 20, nested(190, 1))
refused("too many times", run, "$" + "[0,0,0]" * 100, nested(100, 1))
refused("larger than", run, "$..x", doubled(100))
assert len(run("$[?$[?$[?@ == 7]]]", [*range(100_000)])) == 100_000
""",
    "regular expressions": """
match = "{{ matches($[0], $[1]) }}"
refused("takes too long", run, match, ["a" * 60 + "!", "^(a|aa)+$"])
refused("repeats too much", run, match, ["a", "((a{1000}){1000}){1000}"])
refused("repeats too much", run, match, ["a", "(?x)(a{1 000}) {1 000}"])
refused("repeats too much", run, match, ["a", "(" * 40 + "a" + ")+" * 40])
refused("nested too deeply", run, match, ["a", "(" * 4_000 + ")" * 4_000])
""",
    "input schema": """
def check(schema):
    return load({"$circuit": {"input_schema": schema}, "A": {"type": "pass"}}).check_input
check({"uniqueItems": True})([{"id": n} for n in range(100_000)])
refused("takes too long", check({"pattern": "^(a|aa)+$"}), "a" * 60 + "!")
slow, key = {"patternProperties": {"^(a|aa)+$": True}}, {"a" * 60 + "!": 1}
draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
refused("takes too long", check(slow), key)
refused("takes too long", check({"additionalProperties": False} | slow), key)
refused("takes too long", check({"unevaluatedProperties": False, "allOf": [slow]}), key)
refused("takes too long", check({"not": draft | slow}), key)
refused("too deeply", check, nested(190, {}, lambda inner: {"items": inner}))
""",
}


@pytest.mark.parametrize("limit", TRIALS)
def test_a_limit_holds_within_the_caps(limit):
    program = PRELUDE + TRIALS[limit]
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr[-2000:]) == (0, "")
