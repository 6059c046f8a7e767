"""Writes rows as CSV, as a workbook or as JSON Lines."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from typing import BinaryIO, TypeAlias

from latchwork_bindings.results.spreading import Spread
from latchwork_bindings.results.workbooks import SHEET_DIGITS, write_workbook
from latchwork_circuits.model import Json
from latchwork_circuits.values import as_text, encode

# Each call goes through the rows from the start.
Rows: TypeAlias = Callable[[], Iterable[Json]]

# Each format, with its media type.
FORMATS = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "jsonl": "application/jsonl",
}

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
# Read as a number, these lose digits: zeros at either end, an exponent, or past the fifteenth.
_FRAGILE_NUMBER = re.compile(r"0\d+|\d+\.\d*0|[\d.]+[eE][+-]?\d+|-?[\d.]{16,}")


def write_table(file: BinaryIO, form: str, columns: Sequence[str] | None, rows: Rows) -> None:
    """With `columns`, each row is a list of values. Without, each is an item."""
    if form == "jsonl":
        for row in rows():
            record = row if columns is None else dict(zip(columns, row, strict=True))
            file.write(encode(record) + b"\n")
        return
    write = write_workbook if form == "xlsx" else _write_csv
    if columns is None:
        spread = Spread(rows())
        write(file, spread.names, map(spread.row, rows()))
    else:
        write(file, columns, rows())


def csv_cell(value: Json) -> str:
    """An apostrophe goes before whatever a spreadsheet would run or round."""
    if value is None:
        return ""
    text = as_text(value)
    if isinstance(value, str):
        at_risk = bool(_FORMULA.match(text) or _FRAGILE_NUMBER.fullmatch(text))
    else:
        at_risk = len(text) > SHEET_DIGITS and bool(_FRAGILE_NUMBER.fullmatch(text))
    return f"'{text}" if at_risk else text


def _write_csv(file: BinaryIO, names: Sequence[str], rows: Iterable[Sequence[Json]]) -> None:
    # Excel reads a file as UTF-8 only if it begins with a byte order mark.
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    # Where semicolons part cells, an unquoted "a;=1+1" would hold a formula, so all is quoted.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    try:
        writer.writerow(map(csv_cell, names))
        writer.writerows(map(csv_cell, row) for row in rows)
    finally:
        text.detach()
