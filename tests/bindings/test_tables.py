import csv
import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latchwork_bindings.sources.files import file_items
from latchwork_bindings.sources.tables import table_items
from latchwork_bindings.sources.text import BadFile
from latchwork_circuits.errors import DataError

CLEAN = "name,zip\nJö,00501\nLi,10115\n"
ITEMS = [{"name": "Jö", "zip": "00501"}, {"name": "Li", "zip": "10115"}]


def read(folder, content, **options):
    (folder / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return [item for item, _ in file_items("a.csv", options, folder, ())]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_separators_encodings_and_line_ends_read_alike(tmp_path, separator, line_end, encoding):
    text = CLEAN.replace(",", separator).replace("\n", line_end)
    assert read(tmp_path, text.encode(encoding)) == ITEMS


@pytest.mark.parametrize(
    "text",
    [
        "sep=:\n" + CLEAN.replace(",", ":"),
        "\n\n" + CLEAN.replace("\nLi", "\n,\n  \n\nLi") + ",\n\n",
        "Staff\n" + CLEAN,
        "Staff list,\n,\n" + CLEAN,
        "Staff, March; all, sites\n\n" + CLEAN,
        "Staff, March\n" + CLEAN.replace(",", ";"),
        "Staff list\nExported:,2027-03-01\n\n" + CLEAN,
        ",Staff list,\n,name,zip\n,Jö,00501\n,Li,10115",
        CLEAN.replace("\n", ",,\n"),
        "name,zip\nJö,00501,\nLi,10115,\n",
        "name,zip,\nJö,00501\nLi,10115\n",
        'name, zip\nJö, "00501"\nLi, 10115\n',
        " name ,zip \nJö,00501\nLi,10115\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    assert read(tmp_path, text) == ITEMS


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("a;b\n1,5;2,5\n", [{"a": "1,5", "b": "2,5"}]),
        ("a,b\nx;y,z\n", [{"a": "x;y", "b": "z"}]),
        ('a,b\n"x\r\n\r\n""y""", z \n', [{"a": 'x\r\n\r\n"y"', "b": " z "}]),
        ('name\n"Li, Wei"\n\nJo|e\nAl\n', [{"name": "Li, Wei"}, {"name": "Jo|e"}, {"name": "Al"}]),
        (",a,b\n0,x,y\n", [{"": "0", "a": "x", "b": "y"}]),
        ("a,b\n1,\n,2\n", [{"a": "1", "b": ""}, {"a": "", "b": "2"}]),
        ("a,b\n", []),
        ("a,b\n" + "x" * 500_000 + ",1\n", [{"a": "x" * 500_000, "b": "1"}]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_cells_stay_as_they_were_written(tmp_path, text, items):
    assert read(tmp_path, text) == items


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n1,2\n\n3\n", "line 4: this row has 1 cell, but the header on line 1 has 2"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: this row has 3 cells"),
        ("a,b\nLi, Wei,\n", "line 2: this row has 3 cells"),
        ("a;b\n1,5;2\n2,5;3;4\n", "line 3: this row has 3 cells"),
        ("a,b\n" + '"1\n1",2\n' * 1000 + "1,2,3\n", "line 2002: this row has 3 cells"),
        ("a,b,a\n1,2,3\n", "line 1: columns 1 and 3 are both named 'a'"),
        ("a,,b\n1,,3\n1,2,3\n", "line 3: column 2 holds a value, but has no name"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3: a quote is never closed"),
        ('a,b\n"5" nail,2\n', "line 2: text follows a closing quote"),
        ('"a,b\n1,2\n', "line 1: a quote is never closed"),
        ("", "no header row"),
        (b"PK\x03\x04", "Excel workbook"),
        (b"a,b\r\n" + b"1,2\r\n" * 30_000 + b"\xe9,2\r\n", "line 30002: it is not UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_broken_file_is_refused_with_its_line_and_cause(tmp_path, content, expected):
    with pytest.raises(DataError, match=re.escape(expected)) as caught:
        read(tmp_path, content)
    assert caught.value.code == "BAD_SOURCE"


@pytest.mark.parametrize(
    ("content", "options", "last"),
    [
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}, ITEMS[1]),
        ("a;b, c\n1;2,5\n", {"delimiter": ";"}, {"a": "1", "b, c": "2,5"}),
        ("net\n12,50\n9,00\n", {"header_line": 1, "delimiter": ";"}, {"net": "9,00"}),
        ("who\nLi, Wei\nJo, Al\n", {"header_line": 1, "delimiter": ";"}, {"who": "Jo, Al"}),
        ("Staff list\n\nname\nLi\n", {"header_line": 3}, {"name": "Li"}),
        ("Site,Bonn\n\na,b,c\n1,2,3\n", {"header_line": 3}, {"a": "1", "b": "2", "c": "3"}),
        ("Sales\nid,2027\nx,1\n", {"header_line": 2}, {"id": "x", "2027": "1"}),
        (CLEAN + "Total,10616\n", {"header_line": 1}, {"name": "Total", "zip": "10616"}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(tmp_path, content, options, last):
    with pytest.raises(DataError) as caught:
        read(tmp_path, content)
    assert all(f'"{name}"' in caught.value.message for name in options)
    assert read(tmp_path, content, **options)[-1] == last


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.lists(st.text('ab1 ,;\t|"\r\n:', max_size=5), min_size=3, max_size=3), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["", "Staff list\r\n\r\n"]),
)
def test_whatever_a_spreadsheet_writes_is_read_back(rows, separator, title):
    text = io.StringIO(newline="")
    text.write(title)
    csv.writer(text, delimiter=separator).writerows([["x", "y", "z"], *rows])
    text.seek(0)
    expected = [dict(zip("xyz", row, strict=True)) for row in rows if "".join(row).strip()]
    assert [item for item, _ in table_items(text, ",", None, None)] == expected


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.text('a1 ,;\t|"\r\n:\0', max_size=40), st.sampled_from([None, 1, 2]))
def test_any_text_gives_rows_of_one_shape_or_a_cause(text, header_line):
    try:
        items = list(table_items(io.StringIO(text, newline=""), ",", None, header_line))
    except BadFile as error:
        assert error.cause
    else:
        assert len({tuple(item) for item, _ in items}) <= 1
