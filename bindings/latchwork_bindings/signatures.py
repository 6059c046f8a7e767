"""Reads from a function's parameters what it wants: the payload, a model of it, the context."""

import dataclasses
import inspect
import typing
from collections.abc import Callable
from functools import cache
from inspect import Parameter
from types import SimpleNamespace
from typing import Any

from latchwork_circuits.errors import DataError
from latchwork_circuits.values import decode

MOST_FAULTS_TOLD = 10


@dataclasses.dataclass(frozen=True, slots=True)
class Signature:
    wants_context: bool
    read: Callable[[bytes], Any]  # From JSON text to the payload. Raises DataError.
    apply: Callable[[Any, Any], Any]  # Calls the function, given the payload and the context.


def read_signature(target: Callable[..., Any], context_type: type) -> Signature:
    """Raises TypeError, with the end of a sentence, if the function cannot be called."""
    try:
        parameters = list(inspect.signature(target).parameters.values())
    except ValueError:  # Some built-in functions do not tell.
        parameters = [Parameter("payload", Parameter.POSITIONAL_ONLY)]
    parameters = [each for each in parameters if each.kind is not Parameter.VAR_KEYWORD]
    hints = {each.name: _resolved(each.annotation, target) for each in parameters}

    def is_context(parameter: Parameter) -> bool:
        hint = hints[parameter.name]
        return parameter.name == "context" or context_type in (hint, *typing.get_args(hint))

    context = next(filter(is_context, parameters), None)
    others = [each for each in parameters if each is not context]
    payload = others.pop(0) if others else None
    needed = [
        each
        for each in others
        if each.default is Parameter.empty and each.kind is not Parameter.VAR_POSITIONAL
    ]
    if context is None and needed and needed[0].name == "ctx":
        context = needed.pop(0)
    if needed:
        raise TypeError(
            f"needs {needed[0].name!r}, but a function is given only the payload and, if it asks, "
            "the context. Write it as (payload) or (payload, context: Context)"
        )

    hint = hints[payload.name] if payload else None
    read = _validating_reader(hint) if _is_model(hint) else decode
    return Signature(context is not None, read, _applier(target, parameters, payload, context))


def _applier(
    target: Callable[..., Any],
    parameters: list[Parameter],
    payload: Parameter | None,
    context: Parameter | None,
) -> Callable[[Any, Any], Any]:
    positional = [each for each in parameters if each.kind is not Parameter.KEYWORD_ONLY]
    if context is None and positional[:1] == [payload]:
        return lambda value, _: target(value)
    if positional[:2] == [payload, context]:
        return target

    def apply(*values: Any) -> Any:
        named = zip((payload, context), values, strict=True)
        given = {each.name: value for each, value in named if each}
        leading = []
        for each in positional:
            if each.name not in given:
                break
            leading.append(given.pop(each.name))
        return target(*leading, **given)

    return apply


def _resolved(annotation: Any, target: Callable[..., Any]) -> Any:
    """One at a time, so that a name that only type checkers see does not hide the others."""
    if annotation is Parameter.empty:
        return None
    body = inspect.unwrap(getattr(target, "func", target))
    names = getattr(body, "__globals__", None) or getattr(inspect.getmodule(body), "__dict__", {})
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    try:
        return typing.get_type_hints(holder, names, include_extras=True)["hint"]
    except Exception:
        return None


def _is_model(hint: Any) -> bool:
    """Whether it is, or holds, a pydantic model, a pydantic constraint or a dataclass."""
    if isinstance(hint, type) and typing.get_origin(hint) is None:
        return hasattr(hint, "__get_pydantic_core_schema__") or dataclasses.is_dataclass(hint)
    if type(hint).__module__.partition(".")[0] in ("pydantic", "annotated_types"):
        return True
    return any(map(_is_model, typing.get_args(hint)))


def _validating_reader(hint: Any) -> Callable[[bytes], Any]:
    @cache
    def adapter() -> Any:
        from pydantic import TypeAdapter

        return TypeAdapter(hint)

    # Our own decoding keeps every digit, but a strict model takes a date as text only from JSON.
    strict = getattr(hint, "model_config", {}).get("strict")

    def read(payload: bytes) -> Any:
        from pydantic import ValidationError

        try:
            if strict:
                return adapter().validate_json(payload)
            return adapter().validate_python(decode(payload))
        except ValidationError as error:
            faults = [
                f"{'.'.join(map(str, fault['loc'])) or 'the payload'}: {fault['msg']}"
                for fault in error.errors()[:MOST_FAULTS_TOLD]
            ]
            if error.error_count() > len(faults):
                faults.append(f"and {error.error_count() - len(faults)} more")
            message = f"The payload does not fit {error.title}: {'; '.join(faults)}"
            raise DataError("BAD_INPUT", message) from None

    return read
