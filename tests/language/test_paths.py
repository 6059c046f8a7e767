import copy

import pytest

from latchwork_circuits.errors import DataError
from latchwork_circuits.templates import BadSyntax, FixedScope, compile_template
from tests.language.circuits import error_of, evaluate, load

DATA = {
    "n": [1, 2, 3, 4],
    "mixed": [1, 1.0, "1", True, None, [1], {"v": 1}],
    "rows": [{"v": 1, "tags": ["a"]}, {"v": 5, "on": False}, {"w": {"v": 9}}],
    "limit": 2,
    "null": None,
    "one": {"a": 1, "b": 2},
}


@pytest.mark.parametrize(
    ("path", "key"),
    [
        ("$.café", "café"),
        ("$.नाम", "नाम"),
        ("$.where", "where"),
        ("$.007", "007"),
        ("$.first-name", "first-name"),
        ("$.size", "size"),
        ("$.@type", "@type"),
        ("$['first name']", "first name"),
        ("$.['a.b']", "a.b"),
        ("$['*']", "*"),
        ("$['']", ""),
        (r"$['a\\b']", "a\\b"),
        (r"$['a\b']", "a\b"),
        (r"$['it\'s']", "it's"),
        (r'$["\u00e9\ud83d\ude00\n"]', "é😀\n"),
    ],
)
def test_any_key_can_be_named(path, key):
    data = {"7": "no", "other": "no", key: "yes"}
    assert evaluate(path, data) == "yes"
    assert evaluate("$[*]" + path[1:], [data]) == ["yes"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("$.null", None),
        ("$.n[-1]", 4),
        ("$.n.size()", 4),
        ("$.one.size()", 2),
        ("$.rows [0]\n\t.v", 1),
        ("$.rows[?@ .w ['v'] == 9] .w", [{"v": 9}]),
        ("$.n[*]", [1, 2, 3, 4]),
        ("$.one.*", [1, 2]),
        ("$.limit[*]", []),
        ("$.one[:]", []),
        ("$.n[1:2]", [2]),
        ("$.n[::-2]", [4, 2]),
        ("$.n[0:1,2:3]", [1, 3]),
        ("$.n[3,0,1]", [4, 1, 2]),
        ("$.one['b','x','a']", [2, 1]),
        ("$..v", [1, 1, 5, 9]),
        ("$.rows[*].v", [1, 5]),
        ("$.rows[*].v.size()", 2),
        ("$.rows[?(1<@.v)].v", [5]),
        ("$.rows[?@.on].v", [5]),
        ("$.rows[?!@.v].w.v", [9]),
        ("$.rows[?@.v != 1].size()", 2),
        ("$.rows[?@.x == @.y].size()", 3),
        ("$.rows[?@.tags[?@ == 'a']].v", [1]),
        ("$.rows[?@.tags.size() == 1 || length(@.w) == 1].size()", 2),
        ("$.rows[?count(@.*) == 1 && value(@..v) == 9].w", [{"v": 9}]),
        ("$.n[?@ > $.limit]", [3, 4]),
        ("$.n[?@ in [-1, 2, 4]]", [2, 4]),
        ("$.mixed[?@ == 1]", [1, 1.0]),
        ("$.mixed[?@ == true]", [True]),
        ("$.mixed[?@ >= '1']", ["1"]),
        ("$.mixed[?@ <= null]", [None]),
        ("$.mixed[?match(@, '[0-9]')]", ["1"]),
    ],
)
def test_a_path_gives_what_the_standard_says(path, expected):
    assert repr(evaluate(path, DATA)) == repr(expected)


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("$.rowz[*].v", "$ has no key 'rowz'. Did you mean 'rows'?"),
        ("$.n[4]", "size of 4"),
        ("$.null.a", "$.null is null"),
        ("$.n.length", "Use .size()"),
        ("$.mixed[2][0]", 'is a string ("1")'),
        ("$$.item.index", "no $$.item here"),
    ],
)
def test_a_missing_place_says_how_far_the_path_got(path, words):
    error = error_of(path, DATA)
    assert error.code == "PATH_MISSING"
    assert words in error.message


@pytest.mark.parametrize(
    ("path", "fix"),
    [
        ("$.n[1,2]", "[1:3] for the first meaning, or [1:2,2:3]"),
        ("$.first name", "['the key']"),
        ("$.a + 1", "{{ }}"),
        ("$.n.length()", ".size()"),
        ("$.n.sum()", "sum(path)"),
        ("$.n.size().x", "end of the path"),
        ("$.n[(@.length-1)]", "[-1]"),
        ("$.n[name]", "in quotes"),
        ("$.n[007]", "in quotes"),
        ("$.n[::0]", "step of 0"),
        ("$.n[?@ + 1 > 2]", "earlier state"),
        ("$.n[?@.a[*] == 1]", "Nest a filter"),
        ("$.n[?@.a =~ /x/]", "matches("),
        ("$.n[?1]", "needs a comparison"),
        ("$.n[0", "not closed"),
        ("$$.sytem.uuid", "Did you mean 'system'?"),
        ("$$.execution.idd", "Did you mean 'id'?"),
    ],
)
def test_syntax_that_cannot_be_run_is_refused_with_another_way(path, fix):
    with pytest.raises(BadSyntax) as caught:
        compile_template(path)
    assert fix in str(caught.value)


def test_a_filter_reads_strings_and_patterns_as_the_standard_does():
    texts = ["a\rb", "a\nb", "a.b", "a\bb"]
    assert evaluate("$[?match(@, 'a.b')]", texts) == ["a.b", "a\bb"]
    assert evaluate(r"$[?search(@, '[.]|\.')]", texts) == ["a.b"]
    assert evaluate(r"$[?@ == 'a\bb' || @ in ['x', '\b']]", texts) == ["a\bb"]
    assert evaluate(r"$[?matches(@, '\bb')]", ["ab", "a b"]) == ["a b"]


@pytest.mark.parametrize(
    ("wanted", "key", "shown"),
    [
        ("id", "\ufeffid", r"\ufeffid"),
        ("né", "ne\u0301", r"ne\u0301"),
        ("net", "n\u0435t", r"\u0435"),
    ],
)
def test_a_key_that_only_looks_alike_is_shown_by_its_codes(wanted, key, shown):
    assert shown in error_of(f"$.{wanted}", {key: 1}).message


def test_context_fields_take_both_spellings_but_the_projects_own_keys_do_not():
    context = {"system": {"current_date": "today"}, "portal": {"myKey": 1}}
    assert evaluate(["$$.system.currentDate", "$$.portal.myKey"], **context) == ["today", 1]


def setter(path):
    return load({"A": {"type": "pass", "result_path": path}}).states["A"].result_path


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("$.a.b.c", {"l": [{"x": 1}], "a": {"b": {"c": 7}}}),
        ("$.l[-1].y", {"l": [{"x": 1, "y": 7}]}),
        ("$.l[0]", {"l": [7]}),
        (None, {"l": [{"x": 1}]}),
    ],
)
def test_a_result_is_written_into_a_copy(path, expected):
    whole = {"l": [{"x": 1}]}
    before = copy.deepcopy(whole)
    assert setter(path)(whole, 7) == expected
    assert whole == before


@pytest.mark.parametrize("path", ["$.n.x", "$.null.x", "$.l.x", "$.l[1]", "$.new[0]", "$[0]"])
def test_a_write_that_would_lose_data_is_blocked(path):
    with pytest.raises(DataError) as caught:
        setter(path)({"n": 5, "null": None, "l": [1]}, 7)
    assert caught.value.code == "PATH_BLOCKED"


def test_a_parameter_that_repeats_the_input_path_reads_the_whole_input():
    def parameters(template, whole):
        state = {"type": "function", "function_id": "f", "input_path": "$.in"}
        scope = FixedScope()
        scope.whole = whole
        return (
            load({"A": state | {"parameters": template}}).states["A"].parameters(whole["in"], scope)
        )

    assert parameters(["$.a", "$.in.a", "{{ $.in.a + 1 }}"], {"in": {"a": 1}}) == [1, 1, 2]
    assert parameters("$.in.a", {"in": {"a": 1, "in": {"a": "nearer"}}}) == "nearer"
    with pytest.raises(DataError):
        parameters("$.inner", {"in": {}, "inner": 1})
