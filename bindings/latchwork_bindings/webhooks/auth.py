"""The headers that a webhook's `auth` function gives, fetched once for all its callers."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeAlias

from multidict import CIMultiDict

from latchwork_bindings.calls import Call
from latchwork_bindings.clock import Clock
from latchwork_bindings.webhooks.headers import PUBLIC, set_headers
from latchwork_circuits.errors import DataError, StateError
from latchwork_circuits.model import Json, Scope
from latchwork_circuits.values import as_text, decode, encode, kind

CallFunction: TypeAlias = Callable[[str, Call, float | None], Coroutine[Any, Any, bytes]]

LOGIN_TIMEOUT = 60.0
# An account number or version such as "1" is no secret, and hiding it would damage results.
SHORTEST_SECRET = 4
# Headers are renewed this many seconds early, or when nine tenths of a short life have passed.
RENEWAL_MARGIN = 30.0
# After this many logins in a row have not helped, the next must wait, since accounts get locked.
FUTILE_LOGINS = 3
FIRST_REST = 5.0
LONGEST_REST = 300.0
# Headers that once worked, and are now refused this often in a row, have surely expired.
REFUSALS_OF_EXPIRY = 5


@dataclass(slots=True)
class Credentials:
    headers: CIMultiDict[str]
    secrets: list[str]
    renew_at: float
    have_worked: bool = False
    refusals_in_a_row: int = 0


@dataclass(frozen=True, slots=True)
class _LoginCall:
    payload: bytes
    idempotency_key: str
    execution_id: str
    scope: Scope
    log: Callable[[str], None]
    attempt: int
    item_index: None = None
    at_most_once: bool = False
    is_repeat: bool = False

    async def depart(self) -> None:
        """A login is not recorded."""

    def outlives_its_task(self) -> None:
        """Nothing waits for a login that timed out."""

    def ended_late(self, result: bytes | None) -> None:
        """Its result is no longer wanted."""


class Login:
    def __init__(
        self, webhook_id: str, function_id: str, call_function: CallFunction, clock: Clock
    ) -> None:
        self._webhook_id = webhook_id
        self._function_id = function_id
        self._call_function = call_function
        self._clock = clock
        self._current: Credentials | None = None
        self._fetching: asyncio.Task[Credentials | StateError] | None = None
        self._failure: StateError | None = None
        self._reason = "first"
        self._count = 0
        self._futile = 0
        self._rests_until = 0.0

    async def credentials(self, call: Call) -> Credentials:
        now = self._clock.now()
        if self._current is not None:
            if now < self._current.renew_at:
                return self._current
            self._current, self._reason = None, "expired"
        if self._failure is not None and now < self._rests_until:
            raise self._failed(self._failure, retry_after=round(self._rests_until - now, 3))
        if self._fetching is None:
            self._fetching = asyncio.create_task(self._fetch(call))
        # It is shielded, since the others still need it if the caller who began it is cancelled.
        outcome = await asyncio.shield(self._fetching)
        if isinstance(outcome, StateError):
            raise self._failed(outcome)
        return outcome

    def accepted(self, credentials: Credentials, *, after_refusal: bool) -> None:
        # If some records are refused whoever asks, the others' success shows nothing about logins.
        if after_refusal or (self._reason != "rejected" and not credentials.have_worked):
            self._futile, self._rests_until = 0, 0.0
        credentials.have_worked, credentials.refusals_in_a_row = True, 0

    def refused(self, credentials: Credentials) -> bool:
        """Notes a 401, and says whether there will be other headers to try."""
        if credentials is not self._current:
            return True
        credentials.refusals_in_a_row += 1
        expired = credentials.have_worked and credentials.refusals_in_a_row >= REFUSALS_OF_EXPIRY
        if self._clock.now() < self._rests_until and not expired:
            return False
        self._current, self._reason = None, "rejected"
        return True

    async def aclose(self) -> None:
        if self._fetching is not None:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])

    def _failed(self, error: StateError, **extra: Json) -> StateError:
        """A plain StateError even after a timeout, since the webhook's own request has not left."""
        message = f"The auth function {self._function_id!r} failed: {error.message}"
        extra = {**error.extra, **extra}
        return StateError(error.error_type, error.code, message, error.description, **extra)

    async def _fetch(self, call: Call) -> Credentials | StateError:
        self._count += 1
        payload = encode({"webhook_id": self._webhook_id, "reason": self._reason})
        key = f"{call.idempotency_key}-auth-{self._count}"
        login = _LoginCall(payload, key, call.execution_id, call.scope, call.log, call.attempt)
        began = self._clock.now()
        try:
            result = await self._call_function(self._function_id, login, LOGIN_TIMEOUT)
            self._current, self._failure = _credentials_from(decode(result), began), None
            return self._current
        except StateError as error:
            self._failure = error
            return error
        finally:
            self._fetching = None
            self._futile += 1  # It counts as futile until a request shows that it helped.
            if self._futile >= FUTILE_LOGINS:
                rest = FIRST_REST * 2 ** min(self._futile - FUTILE_LOGINS, 10)
                self._rests_until = self._clock.now() + min(rest, LONGEST_REST)


def _credentials_from(fields: Json, now: float) -> Credentials:
    if not isinstance(fields, dict):
        raise DataError("WRONG_TYPE", f"It must return an object of headers, not {kind(fields)}.")
    life = math.inf
    if isinstance(fields.get("headers"), dict):
        fields, life = fields["headers"], _life_of(fields)
    headers: CIMultiDict[str] = CIMultiDict()
    set_headers(headers, fields, written=True)
    secrets = []
    for name, value in headers.items():
        if name.lower() == "cookie":
            secrets += [value, *(pair.partition("=")[2].strip() for pair in value.split(";"))]
        elif name.lower() not in PUBLIC:
            secrets += [value, value.partition(" ")[2]]  # Also without its scheme, such as Bearer.
    secrets = [each for each in secrets if len(each) >= SHORTEST_SECRET]
    return Credentials(headers, secrets, now + life - min(life / 10, RENEWAL_MARGIN))


def _life_of(result: dict[str, Json]) -> float:
    if not result.keys() <= {"headers", "expires_in"}:
        raise DataError("WRONG_TYPE", "Beside `headers`, it may return only `expires_in`.")
    if result.get("expires_in") is None:
        return math.inf
    try:
        seconds = float(as_text(result["expires_in"]))  # Some token services give it as text.
    except ValueError:
        seconds = 0
    if not seconds > 0:
        raise DataError("WRONG_TYPE", "Its `expires_in` must be a number of seconds above 0.")
    return seconds
