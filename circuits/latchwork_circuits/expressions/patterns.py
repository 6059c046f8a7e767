"""Regular expressions that can neither hang nor fill the memory."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from latchwork_circuits.errors import DataError
from latchwork_circuits.expressions.pattern_dialects import Dialect, python
from latchwork_circuits.expressions.tree import quote
from latchwork_circuits.limits import MAX_EXPRESSION_LENGTH

if TYPE_CHECKING:
    from regex import Pattern

_SECONDS = 1
_CHARACTERS_A_SECOND = 2_000_000  # A long text gets more time, so that a fair scan can finish.
_MOST_PARTS = 50_000
_PART = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{[0-9]+|.", re.DOTALL)
_PLAIN_PART = re.compile(r"\{[0-9]+|.", re.DOTALL)


def _unrolled_size(pattern: str) -> int:
    """An upper bound on the parts that `regex` builds, since it writes out each least repeat."""
    # Comments and nested sets can hide a bracket, so with those a group counts from the start.
    unsure = re.search(r"\(\?(#|[\w-]*[xV])|\[:", pattern)
    if re.search(r"\(\?[\w-]*x", pattern):
        pattern = re.sub(r"\s+|(?<=[0-9{)])\s*#.*\n(?=\s*[0-9{}+])", "", pattern)
    size, last, opened = 0, 0, []
    for part in (_PLAIN_PART if unsure else _PART).findall(pattern):
        if part == "+" or (part[0] == "{" and len(part) > 1):
            size += last * int((part[1:] or "1").lstrip("0")[:9] or 0)
        elif part == "(":
            opened.append(0 if unsure else size)
        elif part == ")":
            last = size - (opened.pop() if opened else 0)
        else:
            size, last = size + 1, 1
        if size > _MOST_PARTS:
            break
    return size


@lru_cache(maxsize=32)
def compile_pattern(pattern: str, dialect: Dialect = python) -> "Pattern[str]":
    import regex

    if (
        len(pattern) > MAX_EXPRESSION_LENGTH
        or _unrolled_size(own := dialect(pattern)) > _MOST_PARTS
    ):
        raise DataError(
            "TOO_LARGE", f"the pattern {quote(pattern)} is too long or repeats too much"
        )
    try:
        return regex.compile(own, cache_pattern=False)
    except Exception as error:  # Odd patterns raise more kinds than regex.error.
        # The message's position is left out, since it counts in the rewritten pattern.
        cause = getattr(error, "msg", error)
        if isinstance(error, RecursionError):
            cause = "it is nested too deeply"
        raise DataError(
            "WRONG_TYPE", f"{quote(pattern)} is not a regular expression: {cause}"
        ) from None


def matches(text: str, pattern: str, dialect: Dialect = python, *, whole: bool = False) -> bool:
    compiled = compile_pattern(pattern, dialect)
    find = compiled.fullmatch if whole else compiled.search
    try:
        return find(text, timeout=_SECONDS + len(text) / _CHARACTERS_A_SECOND) is not None
    except (TimeoutError, MemoryError):
        raise DataError(
            "TOO_LARGE", f"matching {quote(pattern)} takes too long. Avoid a repeat of a repeat"
        ) from None
