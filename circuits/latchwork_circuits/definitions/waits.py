"""Reads the states that wait: for a time, for an event or for a person."""

from typing import Any

from latchwork_circuits.definitions import typed_templates as typed
from latchwork_circuits.definitions.calls import Targets
from latchwork_circuits.definitions.reading import Fields
from latchwork_circuits.errors import DataError
from latchwork_circuits.expressions.numbers import NUMBER_TYPES
from latchwork_circuits.expressions.times import epoch_seconds
from latchwork_circuits.limits import LAST_MOMENT
from latchwork_circuits.model import Json, Scope
from latchwork_circuits.templates import is_dynamic
from latchwork_circuits.values import preview


def wait_arguments(fields: Fields, targets: Targets) -> dict[str, Any]:
    fields.need_one("duration", "until", "event")
    if "event" in fields or "event" in fields.misspelled:
        return {"event": typed.line_of_text(fields, "event"), "timeout": typed.timeout(fields)}
    for name in ("timeout", "result_selector", "result_path", "on_error"):
        if name in fields:
            fields.refuse(name, "cannot be used here. Only a wait for an `event` has it")
    duration, until = fields.template("duration"), fields.template("until")
    if until and not is_dynamic(fields.get("until")):
        try:
            epoch_seconds(fields.get("until"))
        except DataError as error:
            fields.refuse("until", error.message)

    def wake_time(data: Json, scope: Scope, now: float) -> float:
        if until:
            return min(epoch_seconds(until(data, scope)), LAST_MOMENT)
        length = duration(data, scope) if duration else 0
        if type(length) not in NUMBER_TYPES or length < 0:
            raise DataError(
                "WRONG_TYPE", f"duration must be seconds, 0 or more, not {preview(length)}"
            )
        return min(now + float(min(length, LAST_MOMENT)), LAST_MOMENT)

    return {"wake_time": wake_time}


def approval_arguments(fields: Fields, targets: Targets) -> dict[str, Any]:
    return {
        "title": typed.line_of_text(fields, "title"),
        "details": fields.template("details"),
        "approvers": typed.checked(
            fields, "approvers", "a list of one or more names", lambda it: typed.texts(it) or None
        ),
        "timeout": typed.timeout(fields),
    }
