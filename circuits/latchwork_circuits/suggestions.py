"""What a misspelled or differently spelled word stands for."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

# Comparing words is quadratic in their length, and data can hold millions of long keys.
_LONGEST_WORD = 100
_MOST_CHOICES = 10_000


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to put after a message, with its leading space, or "" if nothing is close."""
    guess = closest(word, choices)
    if guess is None:
        return ""
    differing = set(word) ^ set(guess)
    if all(letter.isascii() for letter in differing):
        return f" Did you mean {guess!r}?"
    # Letters outside ASCII can look just like others, so their codes are shown.
    return f" Did you mean {guess!r}? That is {guess!a}, where this is {word!a}."


def closest(word: str, choices: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    if len(word) > _LONGEST_WORD:
        return None
    by_folded = {
        _fold(choice): choice
        for choice in islice(choices, _MOST_CHOICES)
        if choice != word and len(choice) <= _LONGEST_WORD
    }
    close = get_close_matches(_fold(word), by_folded, n=1)
    return by_folded[close[0]] if close else None


def _fold(word: str) -> str:
    """A word without its case, its accents, and the characters that cannot be seen."""
    letters = unicodedata.normalize("NFKD", word.casefold())
    return "".join(it for it in letters if unicodedata.category(it) not in ("Mn", "Cf")).strip()


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])[A-Z]", lambda capital: "_" + capital[0].lower(), name)
