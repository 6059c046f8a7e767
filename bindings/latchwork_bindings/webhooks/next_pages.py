"""Finds out from one reply of a paged source what the next request changes."""

import re
from collections.abc import Callable
from urllib.parse import urljoin

from latchwork_bindings.webhooks.messages import Received
from latchwork_bindings.webhooks.more_pages import sign_of_more
from latchwork_bindings.webhooks.urls import parse_url
from latchwork_circuits.errors import DataError
from latchwork_circuits.model import Json, Scope, Template
from latchwork_circuits.templates import compile_template, split_template
from latchwork_circuits.values import kind

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_LINK = re.compile(rf'<([^<>]*+)>((?:[^,"<]|{_QUOTED})*+)')
_PARAMETER = re.compile(rf';\s*+([\w*-]++)\s*+=\s*+({_QUOTED}|[^;"]*+)')


class NextPage:
    def __init__(self, given: Json, log: Callable[[str], None]) -> None:
        self._log = log
        self._is_link = given == "link"
        self._template = compile_template(given) if isinstance(given, dict) else None
        self._values = _expressions_in(given)
        self._given = given

    def read(self, reply: Json, response: Received, url: str, scope: Scope, page: int) -> Json:
        """The fields of `Overrides`, or None after the last page. `url` is what was asked for."""
        if self._is_link:
            link = _next_link(response)
            return None if link is None else {"url": _absolute(link, url)}
        ends = (self._is_end(each, reply, scope, page) for each in self._values)
        if self._template is None or any(ends):
            return None
        changes = self._template(reply, scope)
        return {"url": _absolute(changes["url"], url)} if "url" in changes else changes

    def _is_end(self, expression: Template, reply: Json, scope: Scope, page: int) -> bool:
        try:
            value = expression(reply, scope)
        except DataError as error:
            if error.code != "PATH_MISSING":
                raise
            # A path that has led to a second page is known to be right.
            if page == 1 and (sign := sign_of_more(reply, self._given)):
                raise DataError(
                    "BAD_SOURCE",
                    f"{error.message} But the reply has {sign}, so more pages seem to follow. "
                    "Correct `next`, or write default(path, null) if paging does end here.",
                ) from None
            self._log(f"Paging ends, as the reply has no `next`: {error.message}")
            return True
        # Some services end with an empty or false cursor, which would ask for the first page again.
        return value is None or value is False or value == ""


def _expressions_in(given: Json) -> list[Template]:
    if isinstance(given, str):
        return [part for part in split_template(given) if not isinstance(part, str)]
    members = given.values() if isinstance(given, dict) else given if type(given) is list else ()
    return [found for member in members for found in _expressions_in(member)]


def _next_link(response: Received) -> str | None:
    header = ", ".join(value for name, value in response.headers.items() if name.lower() == "link")
    for link in _LINK.finditer(header):
        for name, value in _PARAMETER.findall(link[2]):
            if name.lower() == "rel" and "next" in value.strip('"').lower().split():
                return link[1]
    return None


def _absolute(given: Json, base: str) -> str:
    if not isinstance(given, str):
        raise DataError("BAD_SOURCE", f"the next page's URL is {kind(given)}, and not text")
    try:
        return str(parse_url(urljoin(base, given.strip().replace("\0", "%00"))))
    except ValueError:
        raise DataError("BAD_SOURCE", "the next page's URL is no http or https URL") from None
