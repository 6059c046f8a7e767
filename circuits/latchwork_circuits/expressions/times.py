"""Times as ISO 8601 text."""

import re
from datetime import UTC, datetime

from latchwork_circuits.errors import DataError
from latchwork_circuits.expressions.tree import quote
from latchwork_circuits.limits import MAX_EXPRESSION_LENGTH
from latchwork_circuits.model import Json
from latchwork_circuits.values import preview

# The codes that mean the same on every system.
_CODES = frozenset("aAbBcCdDeFfGHIjmMpRSTuUVwWxXyYzZ%")


def _read_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise DataError(
            "WRONG_TYPE", f"{quote(text)} is not an ISO 8601 time, such as 2027-06-01T08:00"
        ) from None


def epoch_seconds(value: Json) -> float:
    if type(value) is not str:
        raise DataError("WRONG_TYPE", f"expected an ISO 8601 time, not {preview(value)}")
    moment = _read_time(value)
    if moment.tzinfo is None:
        raise DataError(
            "WRONG_TYPE",
            f"{quote(value)} has no offset. Add Z or one like +02:00, or use at(time, zone)",
        )
    return moment.timestamp()


def at(local_time: str, zone_name: str) -> str:
    from zoneinfo import ZoneInfo

    moment = _read_time(local_time)
    try:
        zone = ZoneInfo(zone_name)
    except (KeyError, ValueError, OSError, TypeError, ImportError, RecursionError):
        raise DataError(
            "WRONG_TYPE", f"{quote(zone_name)} is not a time zone, such as Europe/Paris"
        ) from None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
    try:
        # Going through UTC moves a time that the clocks skip to one that exists.
        return moment.astimezone(UTC).astimezone(zone).isoformat()
    except OverflowError:
        raise DataError("WRONG_TYPE", f"{quote(local_time)} is out of range") from None


def format_time(text: str, pattern: str) -> str:
    moment = _read_time(text)
    if len(pattern) > MAX_EXPRESSION_LENGTH:
        raise DataError("TOO_LARGE", "the pattern of format_time() is too long")

    def expand(found: re.Match[str]) -> str:
        unpadded, code = found.groups()
        if code == "s":  # The C library would take the time to be in this machine's zone.
            return str(int(epoch_seconds(text) // 1))
        if code not in _CODES:
            raise DataError("WRONG_TYPE", f"format_time() has no code {quote(found[0])}")
        part = moment.strftime(f"%{code}")
        return part[:-1].lstrip("0 ") + part[-1:] if unpadded else part

    return re.sub(r"%(-?)(.?)", expand, pattern)
