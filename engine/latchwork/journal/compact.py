"""Lists as rows store them: MessagePack, compressed when that is worth it."""

import zlib
from collections.abc import Sequence
from typing import Any

from msgspec import msgpack

_WORTH_COMPRESSING = 512
_ZLIB_HEADER = 0x78  # No MessagePack list begins with this byte.
_encode = msgpack.Encoder().encode


def compact(values: Sequence[Any]) -> bytes:
    body = _encode(values)
    return zlib.compress(body, 1) if len(body) > _WORTH_COMPRESSING else body


def expand(body: bytes) -> bytes:
    """Gives MessagePack."""
    return zlib.decompress(body) if body[0] == _ZLIB_HEADER else body
