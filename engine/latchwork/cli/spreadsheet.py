"""Items as CSV whose cells stay text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from latchwork.cli.streams import Output
from latchwork.cli.text import plain
from latchwork.records import Item
from latchwork_circuits.model import Json
from latchwork_circuits.values import as_text

FIELDS = ("id", "state", "index", "key", "status", "attempts", "input", "output")
ERROR_FIELDS = {"error": "message", "error_code": "error_code", "error_state": "state"}

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
# Read as a number, these lose digits: zeros at either end, an exponent, or past the fifteenth.
_FRAGILE_NUMBER = re.compile(r"0\d+|\d+\.\d*0|[\d.]+[eE][+-]?\d+|-?[\d.]{16,}")


def write_header(output: Output) -> None:
    if output.is_file:
        output.write("\ufeff")  # Excel reads a file as UTF-8 only with this mark.
    _write(output, [[*FIELDS, *ERROR_FIELDS]])


def write_items(output: Output, items: Iterable[Item]) -> None:
    _write(
        output,
        (
            [cell(getattr(item, field)) for field in FIELDS]
            + [cell((item.error or {}).get(field)) for field in ERROR_FIELDS.values()]
            for item in items
        ),
    )


def cell(value: Json) -> str:
    """An apostrophe goes before whatever a spreadsheet would run or round."""
    if value is None:
        return ""
    text = as_text(value)
    if isinstance(value, str):
        at_risk = bool(_FORMULA.match(text) or _FRAGILE_NUMBER.fullmatch(text))
    else:
        at_risk = len(text) > 15 and bool(_FRAGILE_NUMBER.fullmatch(text))
    return f"'{text}" if at_risk else text


def _write(output: Output, rows: Iterable[Sequence[str]]) -> None:
    if output.is_terminal:
        rows = ([plain(text) for text in row] for row in rows)
    buffer = io.StringIO()
    # Where semicolons part cells, an unquoted "a;=1+1" would hold a formula, so all is quoted.
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows(rows)
    output.write(buffer.getvalue())
