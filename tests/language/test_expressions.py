from decimal import Decimal

import pytest

from latchwork_circuits.errors import DataError
from latchwork_circuits.templates import (
    BadSyntax,
    FixedScope,
    compile_condition,
    compile_template,
    split_template,
)
from tests.language.circuits import error_of, evaluate

DATA = {"a": 10, "b": 3, "s": " Ab ", "l": [19.99, 0.01, 0.1], "z": None, "e": [], "big": 1e23}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("$.a - $.b - 2", 5),
        ("$.a-$.b", 7),
        ("1 + $.b * 2", 7),
        ("(1 + $.b) * -2", -8),
        ("12 / 2 / 3", 2),
        ("0.1 + 0.2", 0.3),
        ("1.5 * 2", 3),
        ("2 / 3", Decimal("0.6666666666666666666666666666666667")),
        ("1e30 + 0.1", Decimal("1000000000000000000000000000000.1")),
        ("-(1e30 + 0.1)", Decimal("-1000000000000000000000000000000.1")),
        ("-7 % 3", -1),
        ("5.5 % 2", 1.5),
        ("$.big == 100000000000000000000000", True),
        ("$.big < 100000000000000000000000", False),
        ("round(2.665, 2)", 2.67),
        ("round(-2.5)", -3),
        ("pluck([$, $], 'a')", [10, 10]),
        ("parse_json('{\"a\": [1, null]}')", {"a": [1, None]}),
        ("max(number(['9', '100']))", 100),
        ("add_time('2027-01-31', '1 month')", "2027-02-28"),
        ("add_time('2028-02-29', '-P1Y')", "2027-02-28"),
        ("add_time('2027-12-15', '2w 3d')", "2028-01-01"),
        ("add_time('2027-03-01', 'PT1.5H')", "2027-03-01T01:30:00"),
        ("add_time('2027-03-01T00:10Z', '-1h30m')", "2027-02-28T22:40:00Z"),
        ("add_time('2027-03-01T08:00+02:00', 90)", "2027-03-01T08:01:30+02:00"),
        ("format_number(1234567.005, ',.2f')", "1,234,567.01"),
        ("format_number(2.5, '.0f')", "3"),
        ("format_number(-0.001, '.2f')", "0.00"),
        ("format_number(0.125, '+.1%')", "+12.5%"),
        ("format_number(42, '06d')", "000042"),
        ("format_number(1000.10, '*>10,')", "**1,000.10"),
        ("format_number(1e30 + 0.25, '.1f')", "1" + "0" * 30 + ".3"),
        ("round(1250, -2)", 1300),
        ("[sum($.l), sum($.e), min($.l), max(1, $.b), max(['a', 'b'])]", [20.1, 0, 0.01, 3, "b"]),
        ("['a' == 1, true == 1, 1 == 1.0, [true] == [1]]", [False, False, True, False]),
        ("[2 in [1, 2], true in [1], 'b' in 'abc', 'z' in $]", [True, False, True, True]),
        ("true || false && false", True),
        ("1 < 2 == true", True),
        ("!exists($.no) || $.no > 1", True),
        ("[exists($.z), exists($.e), exists($.e[*]), exists($.no[*])]", [True, True, False, False]),
        ("[default($.z, 1), default($.no, 2), default($.e, 1 / 0)]", [1, 2, []]),
        ("if($.a > 1, 'yes', 1 / 0)", "yes"),
        ("'a' + \"b\"", "ab"),
        ("[1] + [[2]]", [1, [2]]),
        ("[lower($.s), upper(trim($.s))]", [" ab ", "AB"]),
        ("[number(' 007.50 '), number(2), string([1.5, null])]", [7.5, 2, "[1.5,null]"]),
        ("join(split('a,b', ',') + [1], '-')", "a-b-1"),
        (r"[matches('a 12 b', '\b\d{2}\b'), matches('ab', '^b')]", [True, False]),
        ("at('2027-06-01T08:00', 'Europe/Paris')", "2027-06-01T08:00:00+02:00"),
        ("at('2027-03-14T02:30', 'America/New_York')", "2027-03-14T03:30:00-04:00"),
        ("at('2027-11-07T01:30', 'America/New_York')", "2027-11-07T01:30:00-04:00"),
        ("at('2027-01-01T00:00Z', 'Asia/Kolkata')", "2027-01-01T05:30:00+05:30"),
        ("format_time('2027-03-04T23:30-05:00', '%-d %b %Y, %H%%')", "4 Mar 2027, 23%"),
        ("format_time('1970-01-01T01:01+01:00', '%s')", "60"),
    ],
)
def test_an_expression_gives_its_value_with_its_type(expression, expected):
    assert repr(evaluate(f"{{{{ {expression} }}}}", DATA)) == repr(expected)


@pytest.mark.parametrize(
    ("expression", "code"),
    [
        ("'30' > 18", "WRONG_TYPE"),
        ("true + 1", "WRONG_TYPE"),
        ("'a' * 3", "WRONG_TYPE"),
        ("null < null", "WRONG_TYPE"),
        ("1 && true", "WRONG_TYPE"),
        ("true && 1", "WRONG_TYPE"),
        ("!$.z", "WRONG_TYPE"),
        ("if(1, 2, 3)", "WRONG_TYPE"),
        ("1 in 'a1'", "WRONG_TYPE"),
        ("sum([1, '2'])", "WRONG_TYPE"),
        ("number('NaN')", "WRONG_TYPE"),
        ("number('1,5')", "WRONG_TYPE"),
        ("upper(1)", "WRONG_TYPE"),
        ("$.a.size()", "WRONG_TYPE"),
        ("at('soon', 'UTC')", "WRONG_TYPE"),
        ("at('2027-01-01', '../' + $.s)", "WRONG_TYPE"),
        ("matches('a', '(' + $.s)", "WRONG_TYPE"),
        ("format_number('1', '.2f')", "WRONG_TYPE"),
        ("format_number(1.5, 'd')", "WRONG_TYPE"),
        ("add_time('9999-12-31', '1d')", "WRONG_TYPE"),
        ("add_time('2027-01-01', 1e400 + $.a)", "WRONG_TYPE"),
        ("pluck([1], 'a')", "WRONG_TYPE"),
        ("pluck([$], 'no')", "PATH_MISSING"),
        ("parse_json('[1')", "NOT_JSON"),
        ("1 / 0", "BAD_ARITHMETIC"),
        ("1 % 0.0", "BAD_ARITHMETIC"),
        ("min($.e)", "BAD_ARITHMETIC"),
        ("round(1, 0.5)", "BAD_ARITHMETIC"),
        ("1e3999 * 10", "TOO_LARGE"),
        ("$.no + 1", "PATH_MISSING"),
    ],
)
def test_data_that_does_not_fit_is_an_error_that_names_the_expression(expression, code):
    error = error_of(f"{{{{ {expression} }}}}", DATA)
    assert error.code == code
    assert repr(expression) in error.message


@pytest.mark.parametrize(
    ("expression", "fix"),
    [
        ("$.a-b", "['a-b']"),
        ("$.a-1", "spaces around the minus"),
        ("$.a = 1", "Write =="),
        ("$.a and $.b", "Write &&"),
        ("True", "Write true"),
        ("name", "Write $.name"),
        ("1 < $.a < 3", "&&"),
        ("lowr($.s)", "Did you mean 'lower'?"),
        ("len($.s)", ".size()"),
        ("split($.s)", "split(text, separator)"),
        ("exists('$.a')", "without quotes"),
        ("(1", "ends too early"),
        ("'open", "never closed"),
        ("", "empty"),
        ("@.a", "The data is $"),
        ("matches($.s, '(')", "not a regular expression"),
        ("at($.s, 'Mars/Base')", "not a time zone"),
        ("format_time($.s, '%Q')", "no code '%Q'"),
        ("format_number($.a, '#,##0.00')", "such as ',.2f'"),
        ("format_number($.a, '<010f')", "has no pattern"),
        ("add_time($.s, '1M')", "not a length of time"),
        ("secret('A')", "only in a webhook"),
    ],
)
def test_a_bad_expression_is_refused_with_a_likely_fix(expression, fix):
    with pytest.raises(BadSyntax) as caught:
        compile_template(f"{{{{ {expression} }}}}")
    assert fix in str(caught.value)


def test_a_long_pattern_of_many_groups_is_not_taken_for_a_huge_one():
    pattern = "^" + "([0-9a-f]{1,4}:){1,7}" * 12 + "$"
    assert evaluate(f"{{{{ matches($, '{pattern}') }}}}", "a:" * 12) is True


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("$5 off", "$5 off"),
        ("$$", "$$"),
        ("see $.a", "see $.a"),
        ("a }} b", "a }} b"),
        (" {{ $.a }}", " 10"),
        ("{{$.a}}{{$.b}}", "103"),
        ("{{ $.z }} {{ $.e }}{{ $.s }}", "null [] Ab "),
        ("{{ '{{' }} x {{ '}}' }}", "{{ x }}"),
        ("{{ '$.a' }}", "$.a"),
        ({"$.a": ["$.b", {"k": None}]}, {"$.a": [3, {"k": None}]}),
    ],
)
def test_only_paths_and_double_braces_are_evaluated(template, expected):
    assert evaluate(template, DATA) == expected


def test_data_is_never_evaluated():
    assert evaluate(["$[0]", "<{{ $[1] }}>"], ["$[1]", "{{ 1 }}"]) == ["$[1]", "<{{ 1 }}>"]


def test_a_condition_must_be_true_or_false():
    assert compile_condition("{{ $ > 1 }}")(2, FixedScope()) is True
    with pytest.raises(DataError, match="needs true or false, not a number"):
        compile_condition("$")(1, FixedScope())


def test_a_condition_describes_itself_with_the_values_that_it_reads():
    condition = compile_condition("$.status == 'ok' && $.n > 0")
    assert condition.describe({"status": "OK"}, FixedScope()) == (
        '"$.status == \'ok\' && $.n > 0", where $.status is a string ("OK") and $.n is missing'
    )


def test_a_template_splits_into_its_text_and_its_values():
    text, value, rest = split_template("/a/{{ $.id }}/b")
    assert (text, value({"id": 7}, FixedScope()), rest) == ("/a/", 7, "/b")


def test_an_error_never_shows_a_secret():
    class Secrets(FixedScope):
        def secret(self, name):
            return "opensesame"

    template = compile_template("{{ number(upper(secret('KEY'))) }}", secrets=True)
    assert template.secrets == {"KEY"}
    with pytest.raises(DataError) as caught:
        template(None, Secrets())
    assert "sesame" not in caught.value.message.lower()
