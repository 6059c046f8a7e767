"""Takes the values of `LATCHWORK_SECRET_*` out of what is about to be stored."""

import os
from functools import lru_cache

from latchwork_bindings.webhooks.secrets import Redactor
from latchwork_circuits.model import Json


def hide_secrets(text: str) -> str:
    """It also spells out lone surrogates, as in a file's name, since UTF-8 cannot hold them."""
    return _redactor().text(_storable(text))


def hide_secrets_in(value: Json) -> Json:
    return _redactor().value(value)


def _redactor() -> Redactor:
    # The environment is read each time, since a program may set a secret while it runs.
    names = [name for name in os.environ if name.startswith("LATCHWORK_SECRET_")]
    return _redactor_of(tuple(os.environ.get(name, "") for name in names))


@lru_cache(maxsize=1)
def _redactor_of(values: tuple[str, ...]) -> Redactor:
    return Redactor(map(_storable, values))


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
