"""Makes a request from a webhook's settings, a state's fields and one call's payload."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from multidict import CIMultiDict

from latchwork_bindings.calls import traceparent
from latchwork_bindings.webhooks.bodies import BodyTemplate, write_body
from latchwork_bindings.webhooks.headers import METHODS, set_headers
from latchwork_bindings.webhooks.media import media_type
from latchwork_bindings.webhooks.messages import HttpRequest
from latchwork_bindings.webhooks.redirects import is_same_party
from latchwork_bindings.webhooks.scope import Rendering, compile_field, reads_payload
from latchwork_bindings.webhooks.urls import Url, UrlTemplate, parse_url, query_text
from latchwork_circuits.errors import DataError
from latchwork_circuits.expressions.allowance import within_allowance
from latchwork_circuits.expressions.numbers import NUMBER_TYPES
from latchwork_circuits.model import Json
from latchwork_circuits.values import as_text, kind, merge_patch

DEFAULT_TIMEOUT = 60.0
STAND_IN_ORIGIN = "https://stand-in.invalid"

_WITHOUT_BODY = ("GET", "HEAD", "DELETE")
_REQUEST_PARTS = ("url", "path", "query", "headers", "body")


@dataclass(frozen=True, slots=True)
class Rendered:
    request: HttpRequest
    origin: str
    shown_origin: str  # For messages.
    body_is_secret: bool
    timeout: float | None
    full_response: bool


@dataclass(frozen=True, slots=True)
class Overrides:
    """Values that take the place of a request's own, as a source's next page does."""

    url: str | None = None
    query: dict[str, Json] | None = None
    headers: dict[str, Json] | None = None
    body: dict[str, Json] | None = None


NO_OVERRIDES = Overrides()


class NamedValues:
    """`headers` or `query`: an object of templates, or one template that gives an object."""

    def __init__(self, name: str, given: Json) -> None:
        self._name = name
        self.is_written = isinstance(given, Mapping)
        self._templates = {
            key: compile_field(value)
            for key, value in (given.items() if self.is_written else [("", given)])
        }

    def render(self, rendering: Rendering) -> dict[str, Json]:
        values = {key: rendering.evaluate(each) for key, each in self._templates.items()}
        if self.is_written:
            return values
        if not isinstance(values[""], dict):
            message = f"A webhook's {self._name} must be an object, but it is {kind(values[''])}."
            raise DataError("WRONG_TYPE", message)
        return values[""]


class _Option:
    """A field that is nearly always a constant, which needs no decoding of the payload."""

    def __init__(self, given: Json) -> None:
        self._given = given
        self._template = compile_field(given) if isinstance(given, str) else None

    def render(self, rendering: Rendering) -> Json:
        return self._given if self._template is None else rendering.evaluate(self._template)


class RequestTemplate:
    """Each layer adds to the ones before it. Raises ValueError."""

    def __init__(
        self, webhook_id: str | None, layers: list[Mapping[str, Json]], *, has_parameters: bool
    ) -> None:
        merged = {key: value for layer in layers for key, value in layer.items()}

        def each(key: str) -> list[Json]:
            return [layer[key] for layer in layers if layer.get(key) is not None]

        self.webhook_id = webhook_id
        self.url_text: str = merged["url"]
        self._full_response = _Option(merged.get("full_response", False))
        self._timeout = _Option(merged.get("timeout", DEFAULT_TIMEOUT))
        self._url = UrlTemplate(self.url_text, each("path"))
        method = merged["method"]
        self._method = method if method in METHODS else compile_field(method)
        self._headers = [NamedValues("headers", given) for given in each("headers")]
        self._queries = [NamedValues("query", given) for given in each("query")]
        self._sends_payload = "body" not in merged
        body = merged.get("body")
        self._body = None if body is None else BodyTemplate(body)
        self._has_unused_parameters = has_parameters and not any(
            reads_payload(each(part)) for part in _REQUEST_PARTS
        )

    def render(self, rendering: Rendering, overrides: Overrides = NO_OVERRIDES) -> Rendered:
        return within_allowance(self._render, rendering, overrides)

    def _render(self, rendering: Rendering, overrides: Overrides) -> Rendered:
        timeout, full_response = self._render_options(rendering)
        url, shown_origin = self._render_url(rendering)
        method = self._render_method(rendering)
        url = self._with_query(url, rendering, method, overrides.query)
        headers: CIMultiDict[str] = CIMultiDict()
        if url.login:
            user, _, password = map(unquote, url.login.partition(":"))
            token = base64.b64encode(f"{user}:{password}".encode()).decode()
            rendering.secrets += [token, password or user]
            headers["Authorization"] = f"Basic {token}"
        if overrides.url is not None:
            url = _moved(url, overrides.url, rendering.secrets)
        for fields in self._headers:
            set_headers(headers, fields.render(rendering), written=fields.is_written)
        if overrides.headers:
            set_headers(headers, overrides.headers, written=True)
        if not headers.get("Idempotency-Key"):
            headers["Idempotency-Key"] = rendering.call.idempotency_key
        if (parent := traceparent.get()) is not None:
            headers.setdefault("traceparent", parent)

        known = len(rendering.secrets)
        body = self._render_body(rendering, method, headers, overrides.body)
        request = HttpRequest(method, str(url), headers, body, self.webhook_id)
        body_is_secret = len(rendering.secrets) > known
        return Rendered(request, url.origin, shown_origin, body_is_secret, timeout, full_response)

    def _render_options(self, rendering: Rendering) -> tuple[float | None, bool]:
        timeout, full = self._timeout.render(rendering), self._full_response.render(rendering)
        if timeout is not None and not (type(timeout) in NUMBER_TYPES and 0 < timeout < 1e12):
            raise DataError("WRONG_TYPE", "A webhook's timeout must be seconds above 0, or null.")
        if type(full) is not bool:
            raise DataError("WRONG_TYPE", "A webhook's full_response must be true or false.")
        return None if timeout is None else float(timeout), full

    def _render_url(self, rendering: Rendering) -> tuple[Url, str]:
        whole = None
        if self._url.whole is not None:
            whole = rendering.evaluate(self._url.whole)
            if rendering.missing and "://" not in as_text(whole):
                whole = STAND_IN_ORIGIN
        is_secret = bool(rendering.secrets)
        url = self._url.render(rendering.evaluate, whole)
        if self._url.whole is not None and any("://" in each for each in rendering.secrets):
            # A server repeats the path that it was asked for, not the whole URL.
            parts = (url.path, url.query, *url.path.split("/"), *url.query.split("&"))
            pieces = [part.partition("=")[2] or part for part in parts]
            rendering.secrets += [it for it in pieces if len(it) >= 16 and it in as_text(whole)]
        return url, "a secret URL" if is_secret else url.origin

    def _with_query(
        self, url: Url, rendering: Rendering, method: str, overrides: dict[str, Json] | None
    ) -> Url:
        fields = {k: v for each in self._queries for k, v in each.render(rendering).items()}
        if self._has_unused_parameters and method in ("GET", "HEAD"):
            if not isinstance(given := rendering.whole, dict):
                message = f"A {method}'s parameters are its query, so they must be an object."
                raise DataError("WRONG_TYPE", f"{message} They are {kind(given)}.")
            fields |= given
        if not fields and not overrides:
            return url
        overrides = overrides or {}
        written = [it for it in url.query.split("&") if unquote(it.split("=")[0]) not in overrides]
        return url._replace(
            query="&".join(filter(None, (*written, query_text(fields | overrides))))
        )

    def _render_method(self, rendering: Rendering) -> str:
        if isinstance(self._method, str):
            return self._method
        method = as_text(rendering.evaluate(self._method)).upper()
        if method not in METHODS:
            raise DataError("WRONG_TYPE", f"The method must be one of {', '.join(METHODS)}.")
        return method

    def _render_body(
        self,
        rendering: Rendering,
        method: str,
        headers: CIMultiDict[str],
        overrides: dict[str, Json] | None,
    ) -> bytes | None:
        if self._body is None and (not self._sends_payload or method in _WITHOUT_BODY):
            if overrides:
                message = f"`next` changes the body, but this {method} has none. Give a `body`."
                raise DataError("WRONG_TYPE", message)
            return None
        media = media_type(headers.setdefault("Content-Type", "application/json"))
        if self._body is not None:
            value = self._body.render(rendering, media)
        elif media.format == "json" and media.charset is None and not overrides:
            return rendering.call.payload
        else:
            value = rendering.whole
        if overrides and not isinstance(value, dict):
            message = f"`next` changes fields of the body, but the body is {kind(value)}."
            raise DataError("WRONG_TYPE", message)
        return write_body(merge_patch(value, overrides) if overrides else value, headers)


def _moved(own: Url, given: str, secrets: list[str]) -> Url:
    """The URL of a source's next page. A key in the webhook's own query goes along."""
    if not is_same_party(str(own), given):
        raise DataError("BAD_SOURCE", "the next page's URL leaves the webhook's host")
    url = parse_url(given)
    names = {pair.partition("=")[0] for pair in url.query.split("&")}
    keys = [
        pair
        for pair in own.query.split("&")
        if pair.partition("=")[0] not in names and unquote(pair.partition("=")[2]) in secrets
    ]
    return url._replace(query="&".join(filter(None, (url.query, *keys))))
