"""A request as it leaves, and the response to it. Stand-ins take the one and may give the other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from multidict import CIMultiDict

from latchwork_circuits.model import Json
from latchwork_circuits.values import parse


@dataclass(slots=True)
class HttpRequest:
    method: str
    url: str
    headers: CIMultiDict[str]
    body: bytes | None
    webhook_id: str | None = None

    @property
    def json(self) -> Json:
        """The body, parsed; None if there is none."""
        return parse(self.body) if self.body else None

    @property
    def path(self) -> str:
        return unquote(urlsplit(self.url).path)

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query, keep_blank_values=True))

    @property
    def idempotency_key(self) -> str:
        return self.headers["Idempotency-Key"]


@dataclass(slots=True)
class Response:
    """A `body` of bytes is taken as it is; None is no body; anything else is sent as JSON."""

    status: int = 200
    body: object = None
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Received:
    status: int
    headers: Mapping[str, str]  # Case-insensitive, and a name may repeat.
    body: bytes
    is_cut: bool = False  # The body went on past what is read.


@dataclass(slots=True)
class RequestProgress:
    """How far one request has got, which decides whether its outcome can be lost."""

    at_most_once: bool
    # How often it has left. aiohttp sends a GET, PUT or DELETE again if its connection drops.
    departures: int = 0


class ConnectionFailed(Exception):
    """Its text is the cause, and names neither the URL nor a header."""
