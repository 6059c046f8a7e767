"""Splits lines into rows of cells."""

import csv
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from latchwork_bindings.sources.text import BadFile

# A quote that is never closed takes in the rest of the file, so memory needs a bound.
LONGEST_CELL = 16_000_000

SEPARATORS = {",": "a comma", ";": "a semicolon", "\t": "a tab", "|": "a |"}


class Row(NamedTuple):
    line: int  # Where it begins.
    cells: list[str]


def name_of(delimiter: str) -> str:
    return SEPARATORS.get(delimiter, repr(delimiter))


def rows_of(lines: Iterable[str], first: int, delimiter: str, skips_spaces: bool) -> Iterator[Row]:
    """The rows that are not empty. `first` is the number of the first line."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=skips_spaces, strict=True)
    line = first
    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                yield Row(line, cells)
            line = first + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a quote is never closed, or a cell has over {LONGEST_CELL:,} characters."
        elif "end of data" in str(error):
            cause = "a quote is never closed."
        else:
            cause = 'text follows a closing quote. Inside quotes, a quote is written twice: "".'
        raise BadFile(line, cause) from None
