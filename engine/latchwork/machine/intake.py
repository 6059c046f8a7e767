"""Turns a batch's collection into entries: `where`, `limit`, chunks and keys."""

from latchwork.machine.core import Machine
from latchwork.machine.frames import BatchFrame, ItemRef
from latchwork.machine.scope import holder_of, select
from latchwork_circuits.errors import DataError, StateError
from latchwork_circuits.model import Batch, FileSource, FunctionSource, Json
from latchwork_circuits.values import as_text, encode, kind

LONGEST_KEY = 1000


class Intake:
    """Takes the items page by page, and gives `(index, key text, key, value)` for each entry."""

    def __init__(self, machine: Machine, frame: BatchFrame, state: Batch) -> None:
        self.holder = holder_of(machine, frame)
        self._selected, self.scope = select(machine, self.holder, state)
        self._around = self._selected if isinstance(self._selected, dict) else {}
        self._packer = machine.packer
        self._state = state
        self._chunk: list[Json] = []
        self._seen = 0
        self._taken = 0
        self.total = 0

    @property
    def full(self) -> bool:
        return self._state.limit is not None and self._taken >= self._state.limit

    def collection(self) -> list[Json]:
        assert self._state.collection_path is not None
        items = self._state.collection_path(self._selected, self.scope)
        if not isinstance(items, list):
            raise DataError("WRONG_TYPE", f"`collection_path` gives {kind(items)}, not a list")
        return items

    def file(self, source: FileSource) -> str:
        path = source.file(self._selected, self.scope)
        if not isinstance(path, str):
            raise DataError("WRONG_TYPE", f"the source's `file` gives {kind(path)}, not text")
        return path

    def payload(self, source: FunctionSource) -> bytes:
        template = source.parameters
        return encode(self._selected if template is None else template(self._selected, self.scope))

    def take(self, items: list[Json]) -> list[tuple[int, bytes | None, bytes | None, bytes]]:
        state = self._state
        entries = []
        for item in items:
            if self.full:
                break
            self._seen += 1
            if state.where is not None and not self._passes(item):
                continue
            self._taken += 1
            if state.chunk_size is None:
                entries.append(self._entry(item))
                continue
            self._chunk.append(item)
            if len(self._chunk) == state.chunk_size:
                entries += self.rest()
        return entries

    def rest(self) -> list[tuple[int, bytes | None, bytes | None, bytes]]:
        chunk, self._chunk = self._chunk, []
        return [self._entry(chunk)] if chunk else []

    def _passes(self, item: Json) -> bool:
        assert self._state.where is not None
        self.scope.item = self.holder.item
        try:
            data = self._around | {self._state.collection_variable: item}
            return self._state.where(data, self.scope)
        except StateError as error:
            raise _placed(error, "where", self._seen - 1) from None

    def _entry(self, item: Json) -> tuple[int, bytes | None, bytes | None, bytes]:
        index, value = self.total, {self._state.collection_variable: item}
        self.total += 1
        if self._state.key is None:
            return index, None, None, self._packer.pack(value)
        self.scope.item = ItemRef("", index, None)
        try:
            key = self._state.key(self._around | value, self.scope)
            text = as_text(key).encode()
            if key is None:
                raise DataError("WRONG_TYPE", "it is null")
            if len(text) > LONGEST_KEY:
                raise DataError("TOO_LARGE", f"it is longer than {LONGEST_KEY:,} bytes")
        except StateError as error:
            raise _placed(error, "key", index) from None
        return index, text, encode(key), self._packer.pack(value)


def twin_keys(key: bytes, first: int, second: int) -> DataError:
    message = f"the items at index {first} and {second} share the key {key.decode()!r}"
    return DataError("DUPLICATE_KEY", message)


def _placed(error: StateError, field: str, index: int) -> DataError:
    return DataError(error.code, f"`{field}`, for the item at index {index}: {error.message}")
