"""Reads a batch state."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from latchwork_circuits.definitions import fields as shapes
from latchwork_circuits.definitions.calls import (
    Targets,
    circuit_arguments,
    function_arguments,
    read_handlers,
    seconds,
    webhook_arguments,
)
from latchwork_circuits.definitions.reading import Fields, read_typed, spellings
from latchwork_circuits.errors import DataError
from latchwork_circuits.expressions.numbers import NUMBER_TYPES
from latchwork_circuits.expressions.tree import quote
from latchwork_circuits.limits import MAX_DEGREE
from latchwork_circuits.model import (
    Bind,
    FileSource,
    Function,
    FunctionSource,
    Json,
    Scope,
    SubCircuit,
    Webhook,
)
from latchwork_circuits.templates import is_dynamic
from latchwork_circuits.values import preview

_BINDS: dict[str, tuple[type[Bind], Callable[[Fields, Targets], dict[str, Any]]]] = {
    "function": (Function, function_arguments),
    "webhook": (Webhook, webhook_arguments),
    "circuit": (SubCircuit, circuit_arguments),
}


def batch_arguments(fields: Fields, targets: Targets) -> dict[str, Any]:
    fields.need_one("collection_path", "source")
    _check_blocks(fields)
    _check_variable(fields)
    max_failures = fields.get("max_failures")
    if isinstance(max_failures, str):
        max_failures = Fraction(max_failures.rstrip("% ")[:30]) / 100
    return {
        "collection_path": fields.reader("collection_path"),
        "source": _source(fields, targets) if "source" in fields.good else None,
        "collection_variable": fields.get("collection_variable"),
        "bind": _bind(fields, "bind", 0, targets),
        "undo": _bind(fields, "undo", 1, targets),
        "degree": _degree(fields),
        "rolling": fields.get("pace") == "rolling",
        "where": fields.condition("where"),
        "key": fields.template("key"),
        "max_failures": max_failures,
        "block_timeout": seconds(fields, "block_timeout"),
        "background": fields.get("background", False),
        "keep_results": fields.get("keep_results", "source" not in fields),
        **{name: fields.get(name) for name in ("limit", "chunk_size", "block_size")},
    }


def _check_blocks(fields: Fields) -> None:
    if "block_size" in fields:
        fields.need("undo", "Blocks need a bind that reverts an item")
        if "chunk_size" in fields:
            fields.refuse("chunk_size", "cannot be given together with `block_size`. Keep one")
    elif "undo" in fields or "block_timeout" in fields:
        fields.need("block_size", "`undo` and `block_timeout` apply only to blocks")


def _check_variable(fields: Fields) -> None:
    if is_dynamic(variable := fields.get("collection_variable", "")):
        fields.refuse(
            "collection_variable", f'must be a plain key such as "item", not {quote(variable)}'
        )


def _bind(batch: Fields, name: str, rank: int, targets: Targets) -> Bind | None:
    if name not in batch.good:
        return None
    fields = read_typed(shapes.BINDS, batch.get(name), batch.at(name))
    if fields is None:
        return None
    batch.good[name] = fields.good
    state_class, read_arguments = _BINDS[fields.get("type")]
    arguments = read_arguments(fields, targets)
    handlers = tuple(handler for handler, _ in read_handlers(fields, shapes.BindHandlerFields))
    arguments["parameters"] = fields.template("parameters")
    return state_class(name=batch.place.state or "", rank=rank, on_error=handlers, **arguments)


def _degree(fields: Fields) -> Callable[[Json, Scope], int]:
    template = fields.template("degree")

    def degree(data: Json, scope: Scope) -> int:
        value = 1 if template is None else template(data, scope)
        if type(value) not in NUMBER_TYPES or not 1 <= value <= MAX_DEGREE or value != int(value):
            raise DataError(
                "WRONG_TYPE",
                f"degree must be a whole number from 1 to {MAX_DEGREE:,}, not {preview(value)}",
            )
        return int(value)

    return degree


def _source(batch: Fields, targets: Targets) -> FileSource | FunctionSource | None:
    given = batch.get("source")
    if "file" not in given and given.keys() & spellings(shapes.FunctionSourceFields):
        fields = batch.part("source", shapes.FunctionSourceFields)
        return FunctionSource(
            function_id=targets.function(fields, as_source=True),
            parameters=fields.template("parameters"),
        )
    fields = batch.part("source", shapes.FileSourceFields)
    if encoding := fields.get("encoding"):
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            fields.refuse(
                "encoding", f'{quote(encoding)} is not an encoding, such as "utf-8" or "cp1252"'
            )
    file = fields.template("file")
    options = {name: value for name, value in fields.good.items() if name != "file"}
    return None if file is None else FileSource(file=file, options=options)
