"""Reads CSV and TSV. A row is an object keyed by the header, and its cells stay text."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

from latchwork_bindings.sources.layouts import VALUE, Layout, find_layout
from latchwork_bindings.sources.pages import Items
from latchwork_bindings.sources.rows import LONGEST_CELL, Row, name_of, rows_of
from latchwork_bindings.sources.text import BadFile, lines_of

SAMPLE_LINES = 500
SAMPLE_CHARACTERS = 1 << 18

# Excel's own way to name the separator.
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*[\r\n]*', re.I)
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale) ?:?", re.I)


def table_items(text: TextIO, usual: str, delimiter: str | None, header_line: int | None) -> Items:
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    lines, first = lines_of(text), 1
    opening = next(lines, "")
    if declared := _SEPARATOR_LINE.fullmatch(opening):
        delimiter, first = delimiter or declared[1], 2
    else:
        lines = chain([opening], lines)
    if header_line is not None and header_line > first:
        lines, first = islice(lines, header_line - first, None), header_line

    sample = _sample(lines)
    layout = find_layout(sample, first, usual, delimiter, is_header_known=header_line is not None)
    below = chain(sample[layout.header.line - first :], lines)
    rows = rows_of(below, layout.header.line, layout.delimiter, layout.skips_spaces)
    header = next(rows)
    yield from _items(header, rows if header_line else _without_totals(rows, header), layout)


def _without_totals(rows: Iterator[Row], header: Row) -> Iterator[Row]:
    """A sheet's closing total would be paid, mailed or imported like any other row."""
    row = None
    for row in rows:
        yield row
    if row is None:
        return
    label, *figures = (cell.strip() for cell in row.cells if cell.strip())
    if figures and _TOTAL.fullmatch(label) and all(map(VALUE.fullmatch, figures)):
        raise BadFile(
            row.line,
            f"the last row, {label!r}, looks like a total and not an item. Delete it; or give the "
            f'source "header_line": {header.line}, which takes every row below that as an item.',
        )


def _sample(lines: Iterator[str]) -> list[str]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line)
        if len(sample) >= SAMPLE_LINES or (size > SAMPLE_CHARACTERS and len(sample) > 2):
            break
    return sample


def _items(header: Row, rows: Iterator[Row], layout: Layout) -> Items:
    names = [cell.strip() for cell in header.cells]
    # Spreadsheets pad rows with empty columns, and some programs end each row with a separator.
    width = layout.padded_width or len(names)
    columns = _columns(names, header.line, layout)
    unnamed = [index for index in range(width) if index not in columns.values()]
    names, indexes = list(columns), list(columns.values())
    for line, cells in rows:
        if len(cells) != width and len(cells) != len(header.cells):
            raise BadFile(line, _wrong_width(len(cells), header, layout))
        if unnamed:
            for index in unnamed:
                if index < len(cells) and cells[index].strip():
                    raise BadFile(line, _unnamed(index, header, layout))
            cells = [cells[index] for index in indexes]
        yield dict(zip(names, cells, strict=False)), sum(map(len, cells)) + 64 * width


def _columns(names: list[str], line: int, layout: Layout) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, name in enumerate(names):
        if name in columns and name:
            cause = f"columns {columns[name] + 1} and {index + 1} are both named {name[:60]!r}."
            raise BadFile(line, f"{cause} Rename one.{layout.hint}")
        if name or (index == 0 and layout.has_row_labels):
            columns[name] = index
    return columns


def _wrong_width(width: int, header: Row, layout: Layout) -> str:
    cause = (
        f"this row has {width} cell{'s' * (width != 1)}, but the header on line {header.line} has "
        f"{len(header.cells)}."
    )
    if width > len(header.cells) and not layout.hint:
        cause += f" A cell that holds {name_of(layout.delimiter)} needs double quotes."
    return cause + layout.hint


def _unnamed(index: int, header: Row, layout: Layout) -> str:
    return (
        f"column {index + 1} holds a value, but has no name in the header on line {header.line}."
        + layout.hint
    )
