"""Reads secrets, and takes them out of whatever a server sends back."""

import base64
import html
import json
import os
import re
from collections.abc import Iterable
from functools import cached_property
from urllib.parse import quote, quote_plus

from latchwork_circuits.errors import DataError
from latchwork_circuits.model import Json
from latchwork_circuits.values import encode

HIDDEN = "[secret]"

# A shorter secret turns up in other text by chance. It is hidden only where it stands as a word of
# its own, and only in the response to a request that carried it.
DISTINCTIVE_LENGTH = 8
MOST_REMEMBERED = 100


def read_secret(name: str) -> str | None:
    # A value that was read from a file often ends in a line break.
    return os.environ.get(f"LATCHWORK_SECRET_{name}", "").strip("\r\n") or None


def missing_secret(name: str) -> DataError:
    message = f"The secret {name} is not set. Set the environment variable LATCHWORK_SECRET_{name}."
    return DataError("SECRET_MISSING", message)


class Secrets:
    """Remembers the latest secrets, since a server may echo one from an earlier request."""

    def __init__(self) -> None:
        self._remembered: dict[str, None] = {}
        self._redactors: dict[frozenset[str], Redactor] = {}

    def redactor(self, sent: Iterable[str]) -> "Redactor":
        values = frozenset(sent)
        if values not in self._redactors:
            distinctive = [value for value in values if len(value) >= DISTINCTIVE_LENGTH]
            has_news = any(value not in self._remembered for value in distinctive)
            if has_news or len(self._redactors) > MOST_REMEMBERED:
                self._redactors.clear()
                latest = [*self._remembered, *distinctive][-MOST_REMEMBERED:]
                self._remembered = dict.fromkeys(latest)
            self._redactors[values] = Redactor(values.union(self._remembered))
        return self._redactors[values]


class Redactor:
    def __init__(self, values: Iterable[str]) -> None:
        self._spellings = {
            spelling: len(value) >= DISTINCTIVE_LENGTH
            for value in values
            if value.strip()
            for spelling in _spellings(value)
        }
        self._needles = [encode(spelling)[1:-1] for spelling in self._spellings]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(
            "|".join(
                re.escape(spelling) if self._spellings[spelling] else _as_word(spelling)
                for spelling in sorted(self._spellings, key=len, reverse=True)
            )
        )

    def text(self, text: str) -> str:
        if any(spelling in text for spelling in self._spellings):
            return self._pattern.sub(HIDDEN, text)
        return text

    def value(self, value: Json) -> Json:
        if self._needles:
            text = encode(value)
            if any(needle in text for needle in self._needles):
                return self._walk(value)
        return value

    def _walk(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self._walk(each) for each in value]
        if isinstance(value, dict):
            return {self.text(key): self._walk(each) for key, each in value.items()}
        if value is None or isinstance(value, bool):
            return value
        return HIDDEN if encode(value).decode() in self._spellings else value


def _as_word(text: str) -> str:
    return rf"(?:(?<![^\W_])|(?<=%[0-9A-F]{{2}})){re.escape(text)}(?![^\W_])"


def _spellings(value: str) -> set[str]:
    """The ways in which a value comes back: from a header, a URL, a web page or quoted JSON."""
    in_urls = {quote(value, safe=""), quote(value), quote_plus(value)}
    in_json = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
    return {
        value,
        value.strip(),
        value.encode().decode("latin-1"),
        html.escape(value),
        base64.b64encode(value.encode()).decode(),
        *in_urls,
        *(re.sub("%..", lambda match: match[0].lower(), each) for each in in_urls),
        *in_json,
        *(each.replace("/", "\\/") for each in in_json),
    }
