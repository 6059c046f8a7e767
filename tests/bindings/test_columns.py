import re
from decimal import Decimal

import pytest

from latchwork_circuits.values import encode
from tests.bindings.reading import read, refusal


def table(cells):
    return "id\tvalue\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells.split("|")))


def values(folder, kind, cells, **options):
    """As JSON text, which shows every digit."""
    items = read(folder, table(cells), columns={"value": kind}, **options)
    return encode([item["value"] for item in items]).decode().replace('"', "")[1:-1]


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        ("string", " 007 |a b", "007,a b"),
        ("integer", "007|-3|+4|1,234,567|5.0", "7,-3,4,1234567,5"),
        ("integer", "1.234|9", "1234,9"),
        (
            "number",
            "10.10|3|.5|1e-3|0.12345678901234567891",
            "10.10,3,0.5,0.001,0.12345678901234567891",
        ),
        ("number", "1,234|1,234.50|12,34,567.00", "1234,1234.50,1234567.00"),
        ("number", "1.234|1.234,50|1\u202f000,5", "1234,1234.50,1000.5"),
        ("number", "1,234|0,125", "1.234,0.125"),
        ("number", "1’234.50|−２|3.00-|(4.00)", "1234.50,-2,-3.00,-4.00"),
        ("number", "$1,200.50|-$5.00|($6.00)| $ - |7", "1200.50,-5.00,-6.00,0,7"),
        ("number", "1.200,50\u00a0€|-5,00 €", "1200.50,-5.00"),
        ("boolean", "TRUE|no|Y|0|WAHR|Nein", "true,false,true,false,true,false"),
        (
            "date",
            "2027-01-31|2027/2/3|20270304|2027-04-05 00:00:00",
            "2027-01-31,2027-02-03,2027-03-04,2027-04-05",
        ),
        ("date", "01.02.2027", "2027-02-01"),
        ("date", "01/02/2027|13/02/2027", "2027-02-01,2027-02-13"),
        ("date", "1/2/2027|2/13/2027", "2027-01-02,2027-02-13"),
        ("date", "03/03/2027", "2027-03-03"),
        ("date", "31 Jan 2027|1-SEP-2027|2. März 2027", "2027-01-31,2027-09-01,2027-03-02"),
        ("date", "January 31, 2027|Monday, Feb 1st, 2027", "2027-01-31,2027-02-01"),
        (
            "datetime",
            "1/31/2027 12:05 AM|2/1/2027 1:00:09 pm",
            "2027-01-31T00:05:00,2027-02-01T13:00:09",
        ),
        (
            "datetime",
            "2027-01-31T09:30:00.250Z|2027-01-31 09:30+0530",
            "2027-01-31T09:30:00.250Z,2027-01-31T09:30:00+05:30",
        ),
    ],
)
def test_a_column_is_read_in_the_one_way_that_fits(tmp_path, kind, cells, expected):
    assert values(tmp_path, kind, cells) == expected


@pytest.mark.parametrize(
    ("kind", "cells", "option", "expected"),
    [
        ("number", "5|1,234", {"decimal": ","}, "5,1.234"),
        ("number", "5|1.234", {"decimal": ","}, "5,1234"),
        ("integer", "5|1.000", {"decimal": "."}, "5,1"),
        ("date", "01/01/2027|01/02/2027", {"date_format": "%m/%d/%Y"}, "2027-01-01,2027-01-02"),
        ("date", "1/31/27", {"date_format": "%m/%d/%y"}, "2027-01-31"),
        ("datetime", "01/02/2027 10:00", {"date_format": "%d/%m/%Y"}, "2027-02-01T10:00:00"),
        ("datetime", "01022027 1030", {"date_format": "%d%m%Y %H%M"}, "2027-02-01T10:30:00"),
    ],
)
def test_where_two_ways_fit_an_option_decides(tmp_path, kind, cells, option, expected):
    message = refusal(tmp_path, table(cells), columns={"value": kind})
    assert f"line {cells.count('|') + 2}: column 'value'" in message
    assert f'"{next(iter(option))}"' in message
    assert values(tmp_path, kind, cells, **option) == expected


def test_a_late_row_settles_how_the_early_ones_are_read(tmp_path):
    cells = "|".join(["1,234"] * 1700 + ["1,5"] + ["2,000"] * 700)
    assert values(tmp_path, "number", cells) == ",".join(
        ["1.234"] * 1700 + ["1.5"] + ["2.000"] * 700
    )


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        *(
            ("number", "2.50", bad)
            for bad in ["1,5", "NaN", "1_0", "5%", "٣", "1.2.3", "-", "5 EUR"]
        ),
        ("number", "$2.50", "€2.50"),
        ("number", "2.50", '"1\n2"'),
        ("number", "2.50", "9" * 5000),
        ("integer", "2", "2.5"),
        ("integer", "2", "1.23457E+11"),
        ("boolean", "yes", "maybe"),
        ("date", "31/01/2027", "01/31/2027"),
        ("date", "2027-01-31", "2027-02-30"),
        ("date", "2027-01-31", "2027-01-31 09:00"),
        ("date", "2027-01-31", "46000"),
        ("datetime", "2027-01-31 09:00", "2027-01-31 25:00"),
        ("string", "a", " "),
    ],
    ids=lambda value: value[:20],
)
def test_the_cell_that_does_not_fit_is_named(tmp_path, kind, good, bad):
    message = refusal(tmp_path, table(f"{good}|{bad}|{good}"), columns={"value": kind})
    assert re.findall(r"line (\d+): column 'value'", message) == ["3"]


def test_a_refusal_lists_the_first_twenty_bad_rows(tmp_path):
    cells = "|".join("x" if n % 100 == 1 else "1" for n in range(3000))
    message = refusal(tmp_path, table(cells), columns={"value": "integer"})
    assert re.findall(r"line (\d+)", message) == [str(n * 100 + 3) for n in range(20)]


COLUMNS = {
    "first_name": "string",
    "größe": "number",
    "note": {"type": "string", "header": "Remarks", "optional": True},
}
ITEM = {"first_name": "Al", "größe": Decimal("1.8"), "note": None}


@pytest.mark.parametrize(
    "text",
    [
        "Account,1\nfirst_name\n\nother; FIRST\u00a0NAME ;Gro\u0308sse;remarks\nx;Al;1,8;\n",
        "FirstName,Größe\nAl,1.8\n",
        "first_name,größe,Remarks\nAl,1.8\n",
        "first_name,,größe,first_name\nAl,stray,1.8,Bo\n",
        "first_name,größe\n\ufefffirst_name,größe\nAl,1.8\n",
    ],
)
def test_the_header_is_the_row_that_has_the_names(tmp_path, text):
    assert read(tmp_path, text, columns=COLUMNS) == [ITEM]


@pytest.mark.parametrize("text", ["Al;1,8;\n", "Al,1.8\n", "First Name|Größe|Remarks\nAl|1.8|\n"])
def test_without_a_header_the_columns_are_in_order(tmp_path, text):
    assert read(tmp_path, text, columns=COLUMNS, header_line=0) == [ITEM]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("first_name,gröze\nAl,1\n", {}, "no header has 'größe'"),
        ("first_name,größe,Remark\nAl,1,x\n", {}, "Did you mean 'Remark'?"),
        ("Al,1.8\n", {}, '"header_line": 0'),
        ("First Name,FIRST NAME,größe\nAl,Bo,1\n", {}, "both 'First Name' and 'FIRST NAME'"),
        ("first_name,größe,age\nAl,1,5\nBo,7\nCy,1,6\n", {}, "line 3: this row has 2 cells"),
        ("first_name,größe\nAl,1,8\n", {}, "line 2: this row has 3 cells"),
        ("Al;1,8\n", {"header_line": 0}, '"delimiter": "," or ";"'),
        ("Al,1.8,x,y\n", {"header_line": 0}, "line 1: this row has 4 cells"),
    ],
)
def test_a_table_that_lacks_the_columns_is_refused(tmp_path, text, options, expected):
    assert expected in refusal(tmp_path, text, columns=COLUMNS, **options)


def test_columns_are_not_ignored_for_json(tmp_path):
    assert '"columns" applies only' in refusal(tmp_path, "{}", "a.jsonl", columns=COLUMNS)
