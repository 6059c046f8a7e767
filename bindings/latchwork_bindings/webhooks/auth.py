"""The headers that a webhook's `auth` function gives, fetched once for all its callers."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeAlias

from multidict import CIMultiDict

from latchwork_bindings.calls import Call
from latchwork_bindings.webhooks.headers import PUBLIC, set_headers
from latchwork_circuits.errors import DataError, StateError
from latchwork_circuits.model import Scope
from latchwork_circuits.values import decode, encode, kind

CallFunction: TypeAlias = Callable[[str, Call, float | None], Coroutine[Any, Any, bytes]]

LOGIN_TIMEOUT = 60.0
# An account number or version such as "1" is no secret, and hiding it would damage results.
SHORTEST_SECRET = 4


@dataclass(frozen=True, slots=True)
class Credentials:
    headers: CIMultiDict[str]
    secrets: list[str]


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
    def __init__(self, webhook_id: str, function_id: str, call_function: CallFunction) -> None:
        self._webhook_id = webhook_id
        self._function_id = function_id
        self._call_function = call_function
        self._current: Credentials | None = None
        self._fetching: asyncio.Task[Credentials | StateError] | None = None
        self._count = 0

    async def credentials(self, call: Call) -> Credentials:
        if self._current is not None:
            return self._current
        if self._fetching is None:
            self._fetching = asyncio.create_task(self._fetch(call))
        # Shielded, since the others still need it if the caller who began it is cancelled.
        outcome = await asyncio.shield(self._fetching)
        if isinstance(outcome, Credentials):
            return outcome
        # Never OutcomeLost, even after a timeout: the webhook's own request has not left.
        message = f"The auth function {self._function_id!r} failed: {outcome.message}"
        raise StateError(outcome.error_type, outcome.code, message, outcome.description)

    def reject(self, credentials: Credentials) -> None:
        """A 401 for headers that were already replaced fetches nothing."""
        if self._current is credentials:
            self._current = None

    async def aclose(self) -> None:
        if self._fetching is not None:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])

    async def _fetch(self, call: Call) -> Credentials | StateError:
        self._count += 1
        payload = encode({"webhook_id": self._webhook_id})
        key = f"{call.idempotency_key}-auth-{self._count}"
        login = _LoginCall(payload, key, call.execution_id, call.scope, call.log, call.attempt)
        try:
            result = await self._call_function(self._function_id, login, LOGIN_TIMEOUT)
            self._current = _credentials_from(result)
            return self._current
        except StateError as error:
            return error
        finally:
            self._fetching = None


def _credentials_from(result: bytes) -> Credentials:
    fields = decode(result)
    if not isinstance(fields, dict):
        raise DataError("WRONG_TYPE", f"It must return an object of headers, not {kind(fields)}.")
    headers: CIMultiDict[str] = CIMultiDict()
    set_headers(headers, fields, written=True)
    secrets = []
    for name, value in headers.items():
        if name.lower() == "cookie":
            secrets += [value, *(pair.partition("=")[2].strip() for pair in value.split(";"))]
        elif name.lower() not in PUBLIC:
            secrets += [value, value.partition(" ")[2]]  # Also without its scheme, such as Bearer.
    return Credentials(headers, [each for each in secrets if len(each) >= SHORTEST_SECRET])
