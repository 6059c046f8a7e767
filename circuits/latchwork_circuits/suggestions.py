"""What a misspelled or differently spelled word stands for."""

import re
from collections.abc import Iterable
from itertools import islice

# Comparing words is quadratic in their length, and data can hold millions of long keys.
_LONGEST_WORD = 100
_MOST_CHOICES = 10_000


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to put after a message, with its leading space, or "" if nothing is close."""
    guess = closest(word, choices)
    return "" if guess is None else f" Did you mean {guess!r}?"


def closest(word: str, choices: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    if len(word) > _LONGEST_WORD:
        return None
    by_folded = {
        choice.casefold(): choice
        for choice in islice(choices, _MOST_CHOICES)
        if choice != word and len(choice) <= _LONGEST_WORD
    }
    close = get_close_matches(word.casefold(), by_folded, n=1)
    return by_folded[close[0]] if close else None


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])[A-Z]", lambda capital: "_" + capital[0].lower(), name)
