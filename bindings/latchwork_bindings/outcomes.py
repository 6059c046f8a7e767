"""Turns what a function returned or raised into a result or an error."""

import os
import traceback
from collections.abc import Callable
from types import CoroutineType
from typing import Any

from latchwork_bindings.calls import OutcomeLost
from latchwork_bindings.functions import Context, Failure, Registered, storable
from latchwork_circuits.errors import DataError, StateError
from latchwork_circuits.values import from_python

LONGEST_MESSAGE = 10_000


def call_blocking(function: Registered, payload: bytes, context: Context | None) -> Any:
    """Gives JSON text, or the coroutine that a plain wrapper of an async function returned."""
    signature = function.signature
    try:
        result = signature.apply(signature.read(payload), context)
    except BaseException as error:
        raise failure_from(error, function.target) from None
    return result if type(result) is CoroutineType else result_text(result)


def result_text(result: object) -> bytes:
    try:
        return from_python(result)
    except DataError as error:
        code, cause = error.code, error.message
    except Exception as error:  # From the object's own serializer.
        code, cause = "NOT_JSON", f"{type(error).__name__}: {_message_of(error)}"
    raise OutcomeLost("data_error", code, f"The function's result cannot be kept: {cause}")


def failure_from(error: BaseException, target: Callable[..., Any]) -> StateError:
    if isinstance(error, DataError):
        return error
    # A task group wraps even a single error, which would hide its code from `on_error`.
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    message = _message_of(error)
    if isinstance(error, Failure):
        code = getattr(error, "code", type(error).__name__)
        return StateError("execution_failure", storable(str(code)), message)
    code = type(error).__name__
    description = f"{code}: {message}{_raised_at(error, target)}"
    return StateError("execution_failure", code, message, description)


def timed_out(subject: str, seconds: float | None, *, sent: bool = True) -> StateError:
    kind = OutcomeLost if sent else StateError
    return kind("timeout_error", "EXC_TME_EXC", f"{subject} within its timeout of {seconds:g} s.")


def _message_of(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = ""
    if isinstance(error, SystemExit):
        message = f"The function called exit({message})."
    if len(message) > LONGEST_MESSAGE:
        message = message[:LONGEST_MESSAGE] + "…"
    return storable(message) or type(error).__name__


def _raised_at(error: BaseException, target: Callable[..., Any]) -> str:
    """The last line of the function's own module that ran, rather than a library's."""
    frames = list(traceback.walk_tb(error.__traceback__))
    module = getattr(target, "__module__", None)
    own = [step for step in frames if step[0].f_globals.get("__name__") == module]
    if not frames:
        return ""
    frame, line = (own or frames)[-1]
    file = os.path.basename(frame.f_code.co_filename)
    return storable(f" ({file}, line {line}, in {frame.f_code.co_name})")
