"""Opens a source file as text, and says where it is broken."""

import codecs
import io
import json
from collections.abc import Iterator
from typing import BinaryIO, TextIO

from latchwork_circuits.values import MAX_BYTES

_NOT_TEXT = {
    b"PK\x03\x04": "an Excel workbook or a ZIP archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"%PDF": "a PDF",
    b"\x1f\x8b\x08": "compressed with gzip",
}


class BadFile(Exception):
    def __init__(self, line: int | None, cause: str) -> None:
        super().__init__(cause)
        self.line = line
        self.cause = cause


def as_text(file: BinaryIO, encoding: str | None) -> io.TextIOWrapper:
    """Line ends stay as they are. A byte order mark is surer than the `encoding` option."""
    start = file.read(4)
    file.seek(0)
    for magic, what in _NOT_TEXT.items():
        if start.startswith(magic):
            raise BadFile(None, f"it is {what}, not text. Save it as CSV (UTF-8).")
    marked = start.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    chosen = encoding if encoding and not marked else json.detect_encoding(start)
    return io.TextIOWrapper(file, chosen, newline="")


def lines_of(text: TextIO) -> Iterator[str]:
    number = 0
    while line := text.readline(MAX_BYTES + 1):
        number += 1
        if len(line) > MAX_BYTES:
            raise BadFile(number, f"it is longer than {MAX_BYTES >> 20} MB.")
        yield line


def line_ends_in(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def undecodable(file: BinaryIO, encoding: str) -> BadFile:
    """Reads the file again, since the error itself knows only its place in a buffer."""
    file.seek(0)
    decoder = codecs.getincrementaldecoder(encoding)()
    line, last, size, block = 1, "", 1 << 16, b""
    while block := file.read(size):
        state = decoder.getstate()
        try:
            text = decoder.decode(block)
        except UnicodeError:
            if size == 1:
                break
            decoder.setstate(state)
            file.seek(-len(block), io.SEEK_CUR)
            size = 1
            continue
        line += line_ends_in(last + text) - line_ends_in(last)
        last = text[-1:] or last
    name = encoding.removesuffix("-sig").upper()
    return BadFile(
        line,
        f'it is not {name} text. Save the file as UTF-8, or give the source its "encoding", such '
        'as "cp1252", which Excel writes in Western Europe and the Americas.',
    )
