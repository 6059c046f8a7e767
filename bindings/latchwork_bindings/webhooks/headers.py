"""Keeps a value inside its header, and names the methods."""

import re

from multidict import CIMultiDict

from latchwork_circuits.errors import DataError
from latchwork_circuits.model import Json
from latchwork_circuits.values import as_text

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_FRAMING = ("content-length", "transfer-encoding")

# These say nothing about who is calling.
PUBLIC = ("accept", "accept-language", "content-type", "idempotency-key", "user-agent")


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        message = f"{name[:60]!r} is not a header name. Use letters, digits and hyphens."
        raise DataError("WRONG_TYPE", message)
    if name.lower() in _FRAMING:
        raise DataError("WRONG_TYPE", f"The header {name} is worked out from the body. Remove it.")


def check_value(name: str, text: str) -> None:
    if _CONTROL.search(text):
        message = f"The value of the header {name} holds a line break or a control character."
        raise DataError("WRONG_TYPE", message)


def set_headers(headers: CIMultiDict[str], fields: dict[str, Json], *, written: bool) -> None:
    """A null takes a header away. `written` says that the names are an author's and not data."""
    for name, value in fields.items():
        check_name(name)
        if not written and name.lower() == "host":
            raise DataError("WRONG_TYPE", "The header Host cannot come from data.")
        if value is None:
            headers.popall(name, None)
            continue
        text = as_text(value)
        check_value(name, text)
        headers[name] = text.strip(" \t")
