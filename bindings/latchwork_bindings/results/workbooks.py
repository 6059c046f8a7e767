"""Writes rows as an Excel workbook, in which text stays text and amounts keep their digits."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from latchwork_circuits.model import Json
from latchwork_circuits.values import as_text

# Excel's own limits.
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
SHEET_DIGITS = 15
CELL_CHARACTERS = 32_767
_MOST_DECIMALS = 30

_TEXT_WAS_CUT = -2  # What XlsxWriter's write_string returns for text that does not fit a cell.
_WIDEST_COLUMN = 60


class PastSheetLimit(Exception):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} CSV and JSON Lines have no such limit.")


def write_workbook(file: BinaryIO, names: Sequence[str], rows: Iterable[Sequence[Json]]) -> None:
    from xlsxwriter import Workbook  # type: ignore[import-untyped]
    from xlsxwriter.exceptions import FileCreateError  # type: ignore[import-untyped]

    if len(names) > SHEET_COLUMNS:
        raise PastSheetLimit(f"a sheet holds {SHEET_COLUMNS:,} columns, not {len(names):,}.")
    with TemporaryDirectory(prefix="latchwork-") as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        try:
            with Workbook(file, options) as workbook:
                _Sheet(workbook, names).write(rows)
        except FileCreateError as error:
            raise error.args[0] from None  # It wraps the OSError, such as that of a full disk.


class _Sheet:
    def __init__(self, workbook: Any, names: Sequence[str]) -> None:
        self._sheet = workbook.add_worksheet("Items")
        self._names = names
        self._widths = [0] * len(names)
        self._heading = workbook.add_format({"bold": True, "num_format": "@"})
        # With this format, text does not turn into a formula or a number when it is edited.
        self._text = workbook.add_format({"num_format": "@"})
        self._by_decimals = [
            workbook.add_format({"num_format": f"{0:.{decimals}f}"})
            for decimals in range(_MOST_DECIMALS + 1)
        ]

    def write(self, rows: Iterable[Sequence[Json]]) -> None:
        for column, name in enumerate(self._names):
            self._cell(0, column, name)
        for number, row in enumerate(rows, 1):
            if number == SHEET_ROWS:
                raise PastSheetLimit(f"a sheet holds {SHEET_ROWS - 1:,} rows below its header.")
            for column, value in enumerate(row):
                if value is not None:
                    self._cell(number, column, value)
        self._sheet.freeze_panes(1, 0)
        # Excel shows #### for a number whose column is too narrow.
        for column, width in enumerate(self._widths):
            self._sheet.set_column(column, column, min(width, _WIDEST_COLUMN) + 2)

    def _cell(self, row: int, column: int, value: Json) -> None:
        text = as_text(value)
        self._widths[column] = max(self._widths[column], len(text))
        if isinstance(value, bool):
            self._sheet.write_boolean(row, column, value)
        elif isinstance(value, int | float | Decimal) and (decimals := _decimals(text)) is not None:
            self._sheet.write_number(row, column, float(value), self._by_decimals[decimals])
        elif (
            self._sheet.write_string(row, column, text, self._text if row else self._heading)
            == _TEXT_WAS_CUT
        ):
            raise PastSheetLimit(
                f"a cell holds {CELL_CHARACTERS:,} characters, and column "
                f"{self._names[column][:60]!r} has more in row {row + 1}."
            )


def _decimals(number: str) -> int | None:
    """How many decimals show the number as it is written, or None if a sheet would round it."""
    _, digits, exponent = Decimal(number).as_tuple()
    assert isinstance(exponent, int)
    fits = len(digits) + max(exponent, 0) <= SHEET_DIGITS and -exponent <= _MOST_DECIMALS
    return max(-exponent, 0) if fits else None
