"""Works out a table's separator and header from its first lines, or says why it cannot be sure."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from latchwork_bindings.sources.rows import SEPARATORS, Row, name_of, rows_of
from latchwork_bindings.sources.text import BadFile

MOST_TITLE_ROWS = 20

# A number, amount, date or mail address.
VALUE = re.compile(r"\W*\d[\d\W]*|[^@\s]+@[^@\s]+")


@dataclass(frozen=True)
class Layout:
    """One way to read the sample."""

    delimiter: str
    skips_spaces: bool
    titles: list[Row]
    header: Row
    body: list[Row]
    is_broken: bool  # A quote does not fit this reading.

    @cached_property
    def padded_width(self) -> int | None:
        """The width of all rows, if it differs from the header's only by empty cells at the end."""
        widths = {len(row.cells) for row in self.body}
        named = max(index for index, cell in enumerate(self.header.cells) if cell.strip()) + 1
        if len(widths) != 1 or (width := widths.pop()) < named:
            return None
        # In a lone row, an extra cell is as likely to come from an unquoted separator.
        is_lone = width > len(self.header.cells) and len(self.body) < 2
        return None if is_lone or any(_filled(row.cells[named:]) for row in self.body) else width

    @cached_property
    def fit(self) -> float:
        """The share of rows that are as wide as the header."""
        width = self.padded_width or len(self.header.cells)
        fitting = sum(len(row.cells) == width for row in self.body)
        return fitting / (len(self.body) + self.is_broken) if self.body else 1 - self.is_broken

    @property
    def has_row_labels(self) -> bool:
        """Data frames and pivot tables leave their first column unnamed."""
        return any(row.cells[0].strip() for row in self.body)

    @cached_property
    def hint(self) -> str:
        """Names a later row that looks more like the header, for the end of a message."""
        rows = self.body[: MOST_TITLE_ROWS * 2]
        for width, _ in Counter(len(_filled(row.cells)) for row in rows).most_common(1):
            likely = next(row for row in rows if len(_filled(row.cells)) == width)
            if width > len(_filled(self.header.cells)) and _looks_like_names(likely):
                return (
                    f' If line {likely.line} is the header, give the source "header_line": '
                    f"{likely.line}."
                )
        return ""


def find_layout(
    sample: list[str], first: int, usual: str, delimiter: str | None, *, is_header_known: bool
) -> Layout:
    readings = [
        layout
        for each in ([delimiter] if delimiter else SEPARATORS)
        if (layout := _read(sample, first, each, is_header_known))
    ]
    # A | is common inside text, so it counts only where it explains everything.
    tables = [
        layout
        for layout in readings
        if len(layout.header.cells) > 1
        and (layout.delimiter != "|" or layout.fit == 1 or delimiter)
    ]
    if not tables:
        return _single_column(sample, first, delimiter or usual, is_header_known)

    def rank(layout: Layout) -> tuple[bool, bool, float, int, bool]:
        # Tabs hardly ever stand in text, where commas and semicolons often do.
        is_clear = not layout.titles or _is_header_clear(layout)
        has_tabs = layout.delimiter == "\t"
        return is_clear, bool(layout.body), layout.fit, -layout.header.line, has_tabs

    best, *others = sorted(tables, key=rank, reverse=True)
    if best.fit == 1 and others and rank(others[0]) == rank(best):
        names = f"{name_of(best.delimiter)} or {name_of(others[0].delimiter)}"
        choices = " or ".join(json.dumps(it.delimiter) for it in (best, others[0]))
        cause = f'the separator could be {names}. Give the source a "delimiter": {choices}.'
        raise BadFile(best.header.line, cause)
    if best.titles and not _is_header_clear(best):
        raise _unclear_header(best)
    return best


def _read(sample: list[str], first: int, delimiter: str, is_header_known: bool) -> Layout | None:
    layout = _read_as(sample, first, delimiter, is_header_known, skips_spaces=False)
    if layout is not None and delimiter != " " and _is_spaced(layout.header):
        spaced = _read_as(sample, first, delimiter, is_header_known, skips_spaces=True)
        return spaced if spaced and spaced.header.line == layout.header.line else layout
    return layout


def _read_as(
    sample: list[str], first: int, delimiter: str, is_header_known: bool, *, skips_spaces: bool
) -> Layout | None:
    rows: list[Row] = []
    is_broken = False
    try:
        # The sample may end inside a quoted cell, which is no fault.
        rows.extend(rows_of(sample, first, delimiter, skips_spaces))
    except BadFile as error:
        is_broken = "never closed" not in error.cause
    if not rows:
        return None
    start = 0
    if not is_header_known:
        candidates = range(min(len(rows), MOST_TITLE_ROWS + 1))
        start = next((at for at in candidates if not _is_title(rows, at)), 0)
    return Layout(delimiter, skips_spaces, rows[:start], rows[start], rows[start + 1 :], is_broken)


def _is_title(rows: list[Row], at: int) -> bool:
    row, filled = rows[at], _filled(rows[at].cells)
    if len(filled) == 1:
        return True
    if len(filled) == 2 and filled[0].endswith(":") and not filled[1].endswith(":"):
        return True  # A label and its value, such as `Exported:` and a date.
    if at + 1 == len(rows):
        return False
    below = rows[at + 1]
    is_sentence = _is_spaced(row) and not _is_spaced(below)
    return is_sentence and below.line > row.line + 1 and len(below.cells) != len(row.cells)


def _is_header_clear(layout: Layout) -> bool:
    """Whether the lines above it are a title, and not the header of one column."""
    header, title = layout.header, layout.titles[-1]
    filled = _filled(header.cells)
    if layout.fit < 0.5 or any(mark in cell for cell in filled for mark in ";\t"):
        return False
    if header.line > title.line + 1:
        return not all(map(VALUE.fullmatch, filled))
    if not layout.body or not _looks_like_names(header):
        return False
    has_values = any(map(VALUE.fullmatch, layout.body[0].cells))
    is_phrase = " " in _filled(layout.titles[0].cells)[0]
    return has_values or (not layout.skips_spaces and (is_phrase or len(filled) > 2))


def _unclear_header(layout: Layout) -> BadFile:
    top, line = layout.titles[0].line, layout.header.line
    other = json.dumps("\t" if layout.delimiter != "\t" else ",")
    return BadFile(
        line,
        f"this row is split by {name_of(layout.delimiter)}, but line {top} has one cell, so it is "
        f'not clear which is the header. Give the source "header_line": {line} if this is; or, for '
        f'a single column, "header_line": {top} and a "delimiter" that no row holds, like {other}.',
    )


def _single_column(sample: list[str], first: int, delimiter: str, is_header_known: bool) -> Layout:
    layout = _read_as(sample, first, delimiter, True, skips_spaces=False)
    if layout is None:
        next(rows_of(sample, first, delimiter, False), None)  # Raises, if a quote is the cause.
        cause = "it ends before its header_line." if is_header_known else "it has no header row."
        raise BadFile(None, cause)
    header, body = layout.header, layout.body
    is_set_off = len(body) > 1 and header.line + 1 < body[0].line == body[1].line - 1
    if is_set_off and " " in header.cells[0].strip() and not is_header_known:
        raise BadFile(
            header.line,
            f'this may be a title, or the header of one column. Give the source "header_line": '
            f"{body[0].line} if it is a title, or else {header.line}.",
        )
    return layout


def _filled(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


def _is_spaced(row: Row) -> bool:
    """As when someone types a space after each separator."""
    later = [cell for cell in row.cells[1:] if cell]
    return bool(later) and all(cell.startswith(" ") for cell in later)


def _looks_like_names(row: Row) -> bool:
    return not any(map(VALUE.fullmatch, _filled(row.cells)))
