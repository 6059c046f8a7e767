"""What a response means: a result, an error, or a time to wait."""

import re
from datetime import UTC
from http import HTTPStatus

from latchwork_bindings.calls import OutcomeLost
from latchwork_bindings.functions import storable
from latchwork_bindings.webhooks.messages import Received
from latchwork_bindings.webhooks.secrets import Redactor
from latchwork_circuits.errors import DataError, StateError
from latchwork_circuits.model import Json
from latchwork_circuits.values import MAX_BYTES, as_text, encode, parse

LONGEST_PAUSE = 600.0
# An error is stored with each item that it fails, so only the start of a long one is kept.
MOST_ERROR_BYTES = 1 << 20
LONGEST_ERROR_BODY = 65_536
LONGEST_EXCERPT = 200


def most_bytes_for(status: int) -> int:
    return MAX_BYTES if status < 300 else MOST_ERROR_BYTES


def result_of(response: Received, subject: str, redactor: Redactor, *, full: bool) -> bytes:
    too_large = f"{subject} answered with more than {MAX_BYTES >> 20} MB."
    if response.is_cut:
        raise OutcomeLost("data_error", "TOO_LARGE", too_large)
    try:
        result = parse(response.body) if response.body else None
    except DataError as error:
        if error.code != "NOT_JSON":
            message = f"{subject} answered with a body that cannot be kept: {error.message}"
            raise OutcomeLost("data_error", error.code, message) from None
        result = _text_of(response)
    result = redactor.value(result)
    if full:
        headers = redactor.value(_headers_of(response))
        result = {"status_code": response.status, "headers": headers, "body": result}
    text = encode(result)
    if len(text) > MAX_BYTES:
        raise OutcomeLost("data_error", "TOO_LARGE", too_large)
    return text


def error_of(
    response: Received, subject: str, redactor: Redactor, *, acted: bool, remark: str = ""
) -> StateError:
    """`acted` says that an earlier request of this call has already had its effect."""
    status = response.status
    try:
        body = parse(response.body) if response.body else None
    except DataError:
        body = _text_of(response)
    body = redactor.value(body)
    text = "" if body is None else as_text(body)
    if len(text) > LONGEST_ERROR_BODY:
        body = text[:LONGEST_ERROR_BODY] + "…"
    phrase = next((f" {each.phrase}" for each in HTTPStatus if each == status), "")
    message = f"{subject} answered {status}{phrase}{remark}."
    excerpt = " ".join(text[:LONGEST_EXCERPT].split())
    kind = OutcomeLost if acted or status in (502, 504) else StateError
    return kind(
        "authorization_failure" if status in (401, 403) else "execution_failure",
        str(status),
        message,
        f"{message} {excerpt}".strip(),
        response={"status_code": status, "body": body},
    )


def pause_of(response: Received, now: float, pauses_before: int) -> float:
    """How long a 429 asks us to wait. If it does not say, each wait is twice the one before."""
    given = response.headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", given):
        return min(float(given), LONGEST_PAUSE)
    until = _moment(given)
    if until is None:
        return min(2.0**pauses_before, 60.0)
    # Measured on the server's own clock, which may differ from ours.
    since = _moment(response.headers.get("Date", "")) or now
    return min(max(until - since, 0.0), LONGEST_PAUSE)


def _moment(http_date: str) -> float | None:
    from email.utils import parsedate_to_datetime

    try:
        moment = parsedate_to_datetime(http_date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def _text_of(response: Received) -> str:
    charset = re.search(r'charset="?([\w-]+)', response.headers.get("Content-Type", ""), re.I)
    try:
        return storable(response.body.decode(charset[1] if charset else "utf-8", "replace"))
    except (LookupError, ValueError):
        return response.body.decode("utf-8", "replace")


def _headers_of(response: Received) -> Json:
    """In lower case, so that a path finds a header however a server or proxy spells it."""
    headers: dict[str, str] = {}
    for name, value in response.headers.items():
        name, value = storable(name.lower()), storable(value)
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers
