"""Values as bytes, with each large part stored once and known by its digest.

A small value packs to its JSON text. Any other packs to `@[size, height, skeleton, links]`, where
the skeleton has a null for each large part and `links` lists `[path, digest]`. A large part has the
same form. Values are never changed in place, so one that was packed is recognised by identity, and
carrying it from step to step costs nothing.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from typing import TypeAlias

from msgspec import DecodeError

from latchwork.errors import damaged
from latchwork_circuits.limits import MAX_BYTES, MAX_DEPTH, too_deep, too_large
from latchwork_circuits.model import Json
from latchwork_circuits.values import decode, encode

LARGE = 1024
_LINK_SIZE = 44
_LINKED = ord("@")
_CACHE_BYTES = 4 * 1024 * 1024
_CACHE_AT_LEAST = 32
# An error wraps a result or a report that was itself within the limits.
_ERROR_HEADROOM = 8


@dataclass(slots=True, eq=False)
class _Part:
    value: Json
    digest: str
    size: int
    height: int
    stored_size: int


_Links: TypeAlias = list[tuple[tuple[str | int, ...], _Part]]


class Packer:
    """Packs and unpacks the values of one retry chain. `fetch` gives a stored part by digest."""

    def __init__(self, fetch: Callable[[str], bytes]) -> None:
        self._fetch = fetch
        self._unsaved: dict[str, bytes] = {}
        self._saving: dict[str, bytes] = {}
        self._by_digest: OrderedDict[str, _Part] = OrderedDict()
        self._by_identity: dict[int, _Part] = {}
        self._cached_bytes = 0

    def pack(self, value: Json, *, limited: bool = True) -> bytes:
        if not isinstance(value, dict | list | str):
            return encode(value)
        room = MAX_DEPTH if limited else MAX_DEPTH + _ERROR_HEADROOM
        skeleton, size, height, links = self._split(value, room)
        if not links:
            return encode(skeleton)
        size += sum(part.size for _, part in links)
        if height > room:
            raise too_deep()
        if limited and size > MAX_BYTES:
            raise too_large()
        return _linked(size, height, encode(skeleton), links)

    def adopt(self, text: bytes) -> bytes:
        """Packs JSON text that is known to be within the limits."""
        return text if len(text) < LARGE else self.pack(decode(text))

    def unpack(self, packed: bytes) -> Json:
        try:
            return decode(packed) if packed[0] != _LINKED else self._join(packed)[0]
        except DecodeError as error:
            raise damaged(f"a value cannot be read ({error})") from error

    def unpack_all(self, packed: list[bytes]) -> list[Json]:
        """Refuses a list that is past the limit before it is all in memory."""
        values, size = [], 0
        for each in packed:
            size += len(each) if each[0] != _LINKED else int(each[2 : each.index(b",")])
            if size > MAX_BYTES:
                raise too_large()
            values.append(self.unpack(each))
        return values

    def text(self, packed: bytes) -> bytes:
        return packed if packed[0] != _LINKED else encode(self.unpack(packed))

    def take_unsaved(self) -> dict[str, bytes]:
        """New parts, by digest. They stay at hand until the next call, while they are written."""
        self._saving, self._unsaved = self._unsaved, {}
        return self._saving

    def _split(self, value: Json, room: int) -> tuple[Json, int, int, _Links]:
        """The skeleton, its rough size, the value's height, and the parts that were cut out."""
        if (known := self._by_identity.get(id(value))) is not None:
            self._by_digest.move_to_end(known.digest)
            return None, 0, known.height, [((), known)]
        skeleton, size, height = value, len(value), 0
        links: _Links = []
        if not isinstance(value, str):
            if room == 0:
                raise too_deep()
            keyed = isinstance(value, dict)
            if keyed:
                size = 4 * size + sum(map(len, value))
            for place, child in value.items() if keyed else enumerate(value):
                kind = type(child)
                if kind is str and len(child) < LARGE:
                    size += len(child) + 2
                elif kind is dict or kind is list or kind is str:
                    rest, child_size, child_height, inner = self._split(child, room - 1)
                    size += child_size
                    height = max(height, child_height)
                    if inner:
                        if skeleton is value:
                            skeleton = value.copy()
                        skeleton[place] = rest
                        links += [((place, *path), part) for path, part in inner]
                else:
                    size += 6
            height += 1
        if size + _LINK_SIZE * len(links) < LARGE:
            return skeleton, size, height, links
        return None, 0, height, [((), self._store(value, skeleton, height, links))]

    def _store(self, value: Json, skeleton: Json, height: int, links: _Links) -> _Part:
        text = encode(skeleton)
        size = len(text) + sum(part.size for _, part in links)
        body = _linked(size, height, text, links)
        digest = blake2b(body, digest_size=16).hexdigest()
        if (known := self._by_digest.get(digest)) is not None:
            return known
        self._unsaved[digest] = body
        return self._remember(_Part(value, digest, size, height, len(body)))

    def _join(self, packed: bytes) -> tuple[Json, int, int]:
        size, height, value, links = decode(packed[1:])
        for path, digest in links:
            part = self._part(digest).value
            if not path:
                return part, size, height
            holder = value
            for place in path[:-1]:
                holder = holder[place]
            holder[path[-1]] = part
        return value, size, height

    def _part(self, digest: str) -> _Part:
        if (known := self._by_digest.get(digest)) is not None:
            self._by_digest.move_to_end(digest)
            return known
        body = self._unsaved.get(digest) or self._saving.get(digest) or self._fetch(digest)
        value, size, height = self._join(body)
        return self._remember(_Part(value, digest, size, height, len(body)))

    def _remember(self, part: _Part) -> _Part:
        self._by_digest[part.digest] = self._by_identity[id(part.value)] = part
        self._cached_bytes += part.stored_size
        # A few stay whatever their size, or a huge one would be read again at every step.
        while self._cached_bytes > _CACHE_BYTES and len(self._by_digest) > _CACHE_AT_LEAST:
            _, oldest = self._by_digest.popitem(last=False)
            self._by_identity.pop(id(oldest.value), None)
            self._cached_bytes -= oldest.stored_size
        return part


def _linked(size: int, height: int, skeleton: bytes, links: _Links) -> bytes:
    listed = encode([[list(path), part.digest] for path, part in links])
    return b"@[%d,%d,%b,%b]" % (size, height, skeleton, listed)
