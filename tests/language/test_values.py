import dataclasses
import datetime
import enum
import uuid
from decimal import Decimal

import pydantic
import pytest

from latchwork_circuits.errors import DataError
from latchwork_circuits.values import (
    as_text,
    check_limits,
    encode,
    from_python,
    merge_patch,
    parse,
    pretty,
)


def refusal(function, argument):
    with pytest.raises(DataError) as caught:
        function(argument)
    return caught.value


@pytest.mark.parametrize(
    "text",
    ["18446744073709551617", "9" * 4000, "0.1", "1234567890123456.78", "1e400", "1e-400", "5e-324"],
    ids=lambda text: text[:20],
)
def test_numbers_keep_their_value(text):
    assert Decimal(encode(parse(text)).decode()) == Decimal(text)
    assert Decimal(pretty(parse(text))) == Decimal(text)


def test_only_what_a_double_cannot_hold_is_a_decimal():
    numbers = parse("[1, 0.1, 2.50, 1e22, 0.30000000000000004, 0.1000000000000000000001]")
    assert all(map(isinstance, numbers, [int, float, float, float, float, Decimal]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_text_reads_alike_in_each_unicode_encoding(encoding):
    assert parse('{\r\n\t"a": "é"\r\n}'.encode(encoding)) == {"a": "é"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ('{"é": 1,\n "b": 2,}', "line 2, column 9: trailing comma"),
        ("{'a': 1}", "line 1, column 2: text needs straight double quotes"),
        ("{“a”: 1}", "straight double quotes"),
        ("[1] // note", "no comments"),
        ("[NaN]", "NaN and infinity"),
        ("```json\n{}\n```", "Markdown fence"),
        ('{"a": None}', "lower case"),
        ('{"a": 1}\n{"a": 2}', "line 2, column 1: there is more text"),
        ('"Pay": {"type": "pass"},\n"End it": {}', "outer braces are missing"),
        ('{"a": [1', "ends too early"),
        ('"\\ud800"', "surrogate"),
        ("[1,\u00a02]", "no-break space"),
        ('\n"café"'.encode("cp1252"), "line 2, column 5: this is not UTF-8"),
    ],
)
def test_bad_json_is_told_with_its_place_and_cause(text, words):
    error = refusal(parse, text)
    assert error.code == "NOT_JSON"
    assert words in error.message


def test_depth_is_limited_at_exactly_200_by_every_check():
    deepest = parse("[" * 200 + "]" * 200)
    assert from_python(deepest) == encode(deepest)
    assert check_limits(deepest) <= 400
    assert refusal(parse, "[" * 201 + "]" * 201).code == "TOO_DEEP"
    assert refusal(from_python, [deepest]).code == "TOO_DEEP"
    assert refusal(check_limits, [deepest]).code == "TOO_DEEP"


def test_a_shared_part_counts_at_its_deepest_place():
    part = parse("[" * 199 + "]" * 199)
    assert refusal(check_limits, [part, [part]]).code == "TOO_DEEP"
    assert refusal(from_python, [part, [part]]).code == "TOO_DEEP"


def test_brackets_and_digits_inside_strings_count_for_nothing():
    text = "[" * 500 + "1" * 5000
    assert parse(f'["{text}"]') == [text]


@pytest.mark.parametrize(
    "text", ["1" * 4001, "1" * 5000, "1e4000", "1e-9999", "1e" + "9" * 30], ids=lambda t: t[:9]
)
def test_a_number_past_4000_digits_is_refused(text):
    assert refusal(parse, f"[{text}]").code == "TOO_LARGE"


def test_python_objects_become_the_json_that_users_expect():
    class Colour(enum.Enum):
        RED = "red"

    class Slip(pydantic.BaseModel):
        net: Decimal = pydantic.Field(alias="netPay")
        link: pydantic.HttpUrl

    @dataclasses.dataclass
    class Pay:
        day: datetime.date
        slip: Slip

    value = {
        1: (Colour.RED, uuid.UUID(int=1)),
        "pay": Pay(datetime.date(2027, 3, 1), Slip(netPay="1.10", link="https://a.example/")),
    }
    assert from_python(value) == (
        b'{"1":["red","00000000-0000-0000-0000-000000000001"],'
        b'"pay":{"day":"2027-03-01","slip":{"netPay":1.10,"link":"https://a.example/"}}}'
    )


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"a": [float("nan")]}, "$['a'][0]"),
        (Decimal("Infinity"), "not a JSON number"),
        ({1, 2}, "use a list"),
        (b"bytes", "bytes"),
        (object(), "object"),
        ({(1, 2): 3}, "key"),
        ({1: "a", "1": "b"}, "two keys"),
        (["\ud800"], "surrogate"),
    ],
)
def test_what_json_would_change_or_lose_is_refused(value, words):
    error = refusal(from_python, value)
    assert error.code == "NOT_JSON"
    assert words in error.message


def test_a_value_that_contains_itself_is_not_json():
    loop = {}
    loop["self"] = [loop]
    assert "contains itself" in refusal(from_python, loop).message


def test_as_text_leaves_a_string_alone_and_writes_the_rest_as_json():
    assert [*map(as_text, ['a"', None, 1.5, {"é": [True]}])] == [
        'a"',
        "null",
        "1.5",
        '{"é":[true]}',
    ]


def test_a_merge_patch_changes_neither_argument():
    target = {"a": {"b": 1, "c": 2}, "d": [1], "e": 5}
    merged = merge_patch(target, {"a": {"b": None}, "d": [None], "e": {"f": None, "g": 1}})
    assert merged == {"a": {"c": 2}, "d": [None], "e": {"g": 1}}
    assert target == {"a": {"b": 1, "c": 2}, "d": [1], "e": 5}
