"""Tells a wrong path in `next` from a list that has only one page. In both, it is missing."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from latchwork_circuits.model import Json
from latchwork_circuits.values import encode

_DEEPEST = 4
_LONGEST_KEY = 60
_NEAR_MISS = 0.8  # `prev_cursor` and `nextSyncToken` are further than this from their opposites.

# A `nextSyncToken` or a `next_since` is left out, because it comes with the last page.
_SAYS_MORE = re.compile(
    r"(odata)?next(page|cursor|token|url|uri|link|href|offset|marker|records)*"
    r"|has(more|next)(pages?)?|morerecords"
)
_PATH = re.compile(r"\$((?:\.[\w-]+)+)")


def sign_of_more(reply: Json, given: Json) -> str | None:
    """The path of a filled field that announces another page, or that `given` nearly names."""
    wanted = [tuple(found.split(".")[1:]) for found in _PATH.findall(encode(given).decode())]
    for keys, value in _filled_fields(reply, ()):
        says_more = any(_SAYS_MORE.fullmatch(_letters(key)) for key in keys)
        is_meant = type(value) is str and any(_is_near_miss(path, keys) for path in wanted)
        if says_more or is_meant:
            return ".".join(("$", *keys))
    return None


def _filled_fields(value: Json, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Json]]:
    """Lists are left out, since they hold the items."""
    if type(value) is dict and len(keys) < _DEEPEST:
        for key, member in value.items():
            if len(key) <= _LONGEST_KEY:
                yield from _filled_fields(member, (*keys, key))
    elif value and type(value) in (str, int, bool):
        yield keys, value


def _is_near_miss(path: tuple[str, ...], keys: tuple[str, ...]) -> bool:
    return (
        path != keys
        and len(path) == len(keys)
        and all(
            SequenceMatcher(None, _letters(one), _letters(other)).ratio() >= _NEAR_MISS
            for one, other in zip(path, keys, strict=True)
        )
    )


def _letters(key: str) -> str:
    return re.sub(r"[\W_]", "", key).lower()
