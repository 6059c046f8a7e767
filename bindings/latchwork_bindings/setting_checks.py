"""What each setting may hold. A check gives the value to use, or raises ValueError with the fix."""

import os
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, TypeAlias

from latchwork_bindings.limits import Rate
from latchwork_circuits.errors import DataError, Problem
from latchwork_circuits.model import Json
from latchwork_circuits.suggestions import did_you_mean
from latchwork_circuits.values import decode, from_python

Check: TypeAlias = Callable[[Any], Any]

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")

_SECONDS = {
    name: seconds
    for names, seconds in (
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hour hours", 3600),
        ("d day days", 86400),
    )
    for name in names.split()
}


class Findings:
    def __init__(self, file: str | None) -> None:
        self._file = file
        self.problems: list[Problem] = []

    def add(self, place: str, message: str) -> None:
        self.problems.append(Problem(message, self._file, field=place or None))

    def table(self, place: str, table: Any, checks: Mapping[str, Check] | None) -> dict[str, Any]:
        """The values that pass their checks; all of them, if there are no checks."""
        if not isinstance(table, Mapping):
            self.add(place, f"It must be a table. Write [{place}] on a line of its own.")
            return {}
        if checks is None:
            return dict(table)
        passed = {}
        for key, value in table.items():
            here = f"{place}.{key}" if place else str(key)
            if key not in checks:
                self.add(here, f"There is no such setting.{_fix_for(str(key), checks)}")
                continue
            try:
                passed[key] = checks[key](value)
            except (ValueError, DataError) as error:
                self.add(here, str(error))
        return passed

    def context(self, table: Any) -> dict[str, Json]:
        return self.table("context", table, {"portal": _json_table, "requestor": _json_table})


def _fix_for(key: str, checks: Mapping[str, Check]) -> str:
    if key == "data_dirs":
        return " Move it to the top of the file, above the first [table]."
    if key == "timeout":
        return " Give the timeout on the state or bind that calls the function."
    if key == "process":
        return " Write @function(process=True) on the function."
    return did_you_mean(key, checks) or f" Choose from: {', '.join(checks)}."


def _table(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError("It must be a table, under a [name] in single brackets.")
    return value


def _json_table(value: Any) -> Json:
    return decode(from_python(dict(_table(value))))


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("It must be text, in quotes, and not empty.")
    return value


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("It must be true or false, without quotes.")
    return value


def _folders(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(
        isinstance(each, str | os.PathLike) and each and "\0" not in str(each) for each in value
    ):
        raise ValueError('It must be a list of folders, such as ["../exports"].')
    return tuple(map(str, value))


def _concurrency(value: Any) -> int:
    if type(value) is not int or value < 1:
        raise ValueError("It must be a whole number from 1 up, without quotes.")
    return value


def _rate(value: Any) -> Rate:
    pattern = r"\s*(\d{1,9}(?:\.\d{1,9})?)\s*/\s*(\d{0,6})\s*([a-z]+)\s*"
    match = re.fullmatch(pattern, value.lower()) if isinstance(value, str) else None
    if not match or match[3] not in _SECONDS or not float(match[1]) or not int(match[2] or 1):
        raise ValueError('It must be calls per span of time, such as "20/s", "100/m" or "5/10s".')
    calls, seconds = float(match[1]), int(match[2] or 1) * _SECONDS[match[3]]
    return Rate(int(calls), seconds) if calls.is_integer() else Rate(1, seconds / calls)


def _or_template(check: Check) -> Check:
    def check_either(value: Any) -> Any:
        is_template = isinstance(value, str) and (value.startswith("$.") or "{{" in value)
        return _template(value) if is_template else check(value)

    return check_either


def _timeout(value: Any) -> float | None:
    if value is None or value == float("inf"):
        return None
    if type(value) not in (int, float, Decimal) or not 0 < value < 1e12:
        raise ValueError("It must be a number of seconds above 0, without quotes.")
    return float(value)


def _method(value: Any) -> str:
    if _text(value).upper() in METHODS:
        return str(value.upper())
    if value.startswith("$") or "{{" in value:
        return str(_template(value))
    raise ValueError(f"It must be one of {', '.join(METHODS)}.{did_you_mean(value, METHODS)}")


def _template(value: Any) -> Json:
    from latchwork_circuits.templates import compile_template

    plain = decode(from_python(value))
    compile_template(plain, secrets=True)
    return plain


def _url(value: Any) -> str:
    from latchwork_bindings.webhooks.urls import UrlTemplate

    UrlTemplate(_text(value), [])
    return str(value)


def _fields(value: Any) -> Json:
    if isinstance(value, Mapping) or (isinstance(value, str) and value.startswith(("$", "{{"))):
        return _template(value)
    raise ValueError('It must be a table, such as { name = "value" }.')


def _headers(value: Any) -> Json:
    from latchwork_bindings.webhooks.headers import check_name

    fields = _fields(value)
    for name in fields if isinstance(fields, dict) else ():
        check_name(name)
    return fields


SECTIONS: dict[str, Check] = {
    "data_dirs": _folders,
    "webhooks": _table,
    "functions": _table,
    "context": _table,
    "schedules": _table,
}
REQUEST_KEYS: dict[str, Check] = {
    "url": _url,
    "path": lambda value: _template(_text(value)),
    "method": _method,
    "headers": _headers,
    "query": _fields,
    "body": _template,
    "timeout": _or_template(_timeout),
    "full_response": _or_template(_flag),
}
_TARGET_KEYS: dict[str, Check] = {"rate": _rate, "concurrency": _concurrency, "description": _text}
WEBHOOK_KEYS = {**REQUEST_KEYS, **_TARGET_KEYS, "auth": _text}
FUNCTION_KEYS = {**_TARGET_KEYS, "queue": _text}
