"""Reads a paged source reply by reply, and gives with each the position to go on from."""

import hashlib
import re
from collections.abc import AsyncGenerator, Callable
from typing import TypeAlias
from urllib.parse import quote, quote_plus

from latchwork_bindings.calls import Call
from latchwork_bindings.webhooks.conversation import Conversation
from latchwork_bindings.webhooks.next_pages import NextPage
from latchwork_bindings.webhooks.rendering import Overrides
from latchwork_bindings.webhooks.secrets import Redactor
from latchwork_circuits.errors import DataError, StateError
from latchwork_circuits.model import Json, PagedSource
from latchwork_circuits.values import decode, encode, kind

# A position names this many of the latest requests, so that a loop is seen after a resume too.
REMEMBERED_PAGES = 200
# A page number that is only ever counted up would otherwise be asked for without end.
MOST_EMPTY_PAGES = 1000

Masked: TypeAlias = list[str | int]  # Text, with a number in the place of each secret.


async def read_pages(
    source: PagedSource,
    call: Call,
    position: Json,
    converse: Callable[[Overrides], Conversation],
) -> AsyncGenerator[tuple[list[Json], Json], None]:
    def request_for(page: int, changes: Json) -> Conversation:
        # A service that honours keys would answer every page with the first, if they shared one.
        headers = {"Idempotency-Key": f"{call.idempotency_key}-{page}"} | changes.get("headers", {})
        return converse(Overrides(**{**changes, "headers": headers}))

    next_page = NextPage(source.next, lambda line: call.log(conversation.redactor.text(line)))
    page = position["page"] if position else 1
    conversation = request_for(page, {})
    if position:
        await conversation.log_in()
        conversation = request_for(page, decode(_unmasked(position["next"], conversation.secrets)))
    asked: list[str] = position["asked"] if position else [_digest(conversation, {})]
    seen, empty_pages = set(asked), 0
    while True:
        try:
            response = await conversation.response()
            reply, redactor = conversation.read(response, None), conversation.redactor
        except StateError as error:
            raise _on_page(page, error) from None
        try:
            items = [] if response.status == 204 else redactor.value(_items(source, reply, call))
            changes = next_page.read(reply, response, conversation.request.url, call.scope, page)
            if changes is None:
                break
            if (empty_pages := 0 if items else empty_pages + 1) > MOST_EMPTY_PAGES:
                cause = f"{MOST_EMPTY_PAGES:,} pages in a row were empty, and `next` still goes on"
                raise DataError("BAD_SOURCE", cause)
            masked = _masked(encode(changes).decode(), conversation.secrets)
            conversation = request_for(page + 1, changes)
            if (digest := _digest(conversation, changes)) in seen:
                cause = "its `next` leads to a page that was read before, so it would never end"
                raise DataError("BAD_SOURCE", cause)
        except DataError as error:
            message = f"Page {page:,} of the source: {redactor.text(error.message)}"
            raise DataError("BAD_SOURCE", message) from None
        seen.add(digest)
        page, asked = page + 1, [*asked[1 - REMEMBERED_PAGES :], digest]
        yield items, {"page": page, "next": masked, "asked": asked}
    yield items, None


def _items(source: PagedSource, reply: Json, call: Call) -> Json:
    # A sign-in page has no `next`, and with a default for `items` it would pass as the last page.
    if not isinstance(reply, dict | list):
        raise DataError("BAD_SOURCE", f"the reply is {kind(reply)}, and no JSON object or list")
    items = source.items(reply, call.scope)
    if not isinstance(items, list):
        raise DataError("BAD_SOURCE", f"`items` must give a list, but it gives {kind(items)}")
    return items


def _on_page(page: int, error: StateError) -> StateError:
    """A plain StateError, since reading a page has no effect that could be in doubt."""
    place = f"Page {page:,} of the source: "
    description = error.description and place + error.description
    return StateError(
        error.error_type, error.code, place + error.message, description, **error.extra
    )


def _digest(conversation: Conversation, changes: Json) -> str:
    request = conversation.request
    parts = [request.url, (request.body or b"").decode("latin-1"), changes.get("headers")]
    text = Redactor(conversation.secrets).binary(encode(parts))
    return hashlib.blake2b(text, digest_size=8).hexdigest()


def _spellings(secrets: list[str]) -> list[str]:
    """Each secret as it may stand in JSON text, and in a URL there."""
    return [
        spelling
        for secret in secrets
        for spelling in (
            encode(secret).decode()[1:-1],
            quote(secret, safe=""),
            quote(secret),
            quote_plus(secret),
        )
    ]


def _masked(text: str, secrets: list[str]) -> Masked:
    """A link to the next page often repeats the token, and a position is stored."""
    spellings = _spellings(secrets)
    choices = "|".join(map(re.escape, sorted(filter(None, spellings), key=len, reverse=True)))
    pieces = re.split(f"({choices})", text) if choices else [text]
    redactor = Redactor(secrets)
    if any(redactor.text(piece) != piece for piece in pieces[::2]):
        raise DataError("BAD_SOURCE", "its `next` holds a secret in a form that cannot be stored")
    return [spellings.index(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _unmasked(masked: Masked, secrets: list[str]) -> str:
    spellings = _spellings(secrets)
    if any(isinstance(piece, int) and piece >= len(spellings) for piece in masked):
        message = "The next page's request needs a secret that the webhook no longer has."
        raise DataError("BAD_SOURCE", message)
    return "".join(spellings[piece] if isinstance(piece, int) else piece for piece in masked)
