"""The JSON Schema of a circuit, for editors. It cannot see what only loading can, such as a
state that is missing."""

from typing import Any

from latchwork_circuits.definitions import batch_fields, circuit_fields, state_fields
from latchwork_circuits.definitions import fields as shapes
from latchwork_circuits.definitions.call_kinds import BIND_SHAPES
from latchwork_circuits.definitions.field_types import COLUMN_TYPES
from latchwork_circuits.definitions.reading import adapter, spellings
from latchwork_circuits.definitions.states import STATE_SHAPES
from latchwork_circuits.limits import MAX_STATES

_PARTS = {
    "Settings": circuit_fields.CircuitSettings,
    "OnEnd": circuit_fields.OnEndFields,
    "Handler": shapes.HandlerFields,
    "BindHandler": shapes.BindHandlerFields,
    "Retry": shapes.RetryFields,
    "Fallback": shapes.FallbackFields,
    "Choice": state_fields.ChoiceFields,
    "Path": state_fields.PathFields,
    "FileSource": batch_fields.FileSourceFields,
    "Column": batch_fields.ColumnFields,
    "FunctionSource": batch_fields.FunctionSourceFields,
    "PagedSource": batch_fields.PagedSourceFields,
    "NextPage": batch_fields.NextPageFields,
    "WriteTo": batch_fields.WriteToFields,
}
# What a form calls one member of a list.
_ROW_TITLES: dict[type, str] = {
    circuit_fields.OnEndFields: "Circuit",
    shapes.HandlerFields: "Handler",
    shapes.BindHandlerFields: "Handler",
    state_fields.ChoiceFields: "Condition",
    state_fields.PathFields: "Path",
}


def _reference(name: str) -> dict[str, Any]:
    return {"$ref": f"#/$defs/{name}"}


def _list_of(name: str) -> dict[str, Any]:
    return {"type": "array", "items": _reference(name)}


def _ways(title: str, ways: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {"title": title, "options": [{"title": each, "properties": ways[each]} for each in ways]}


# Fields that exclude one another, for a form to offer as a choice. The first field of a way tells
# it from the others. What is given for a field narrows its schema, and its `default` starts it.
_WAYS: dict[type, dict[str, Any]] = {
    state_fields.WaitState: _ways(
        "Wait For",
        {
            "A length of time": {"duration": {}},
            "A set time": {"until": {}},
            "An event": {
                name: {}
                for name in ("event", "timeout", "result_selector", "result_path", "on_error")
            },
        },
    ),
    batch_fields.BatchState: _ways(
        "Items Come From",
        {
            "A list in the input": {"collection_path": {}},
            "A file": {"source": _reference("FileSource") | {"default": {"file": ""}}},
            "A generator function": {
                "source": _reference("FunctionSource") | {"default": {"function_id": ""}}
            },
            "The pages of an API": {
                "source": _reference("PagedSource") | {"default": {"items": "$"}}
            },
        },
    ),
    batch_fields.PagedSourceFields: _ways(
        "Next Page",
        {
            "There is only one": {},
            "Values in the reply": {"next": _reference("NextPage") | {"default": {}}},
            "The Link header": {"next": {"const": "link", "default": "link"}},
        },
    ),
}


def _nested(name: str, owner: type) -> dict[str, Any] | None:
    """What a field holds, where the loader checks that piece by piece."""
    if (owner, name) == (batch_fields.FileSourceFields, "columns"):
        column = {"anyOf": [{"enum": [*COLUMN_TYPES]}, _reference("Column")]}
        return {"type": "object", "minProperties": 1, "additionalProperties": column}
    if (owner, name) == (batch_fields.PagedSourceFields, "next"):
        return {"anyOf": [{"const": "link"}, _reference("NextPage")]}
    if (owner, name) == (batch_fields.WriteToFields, "columns"):
        return {"type": "object", "minProperties": 1, "additionalProperties": {}}
    return {
        "on_error": _list_of("BindHandler" if owner in BIND_SHAPES.values() else "Handler"),
        "branches": _list_of("Choice"),
        "paths": _list_of("Path"),
        "retry": _reference("Retry"),
        "fallback": _reference("Fallback"),
        "bind": _reference("Bind"),
        "undo": _reference("Bind"),
        "source": {"anyOf": [*map(_reference, ("FileSource", "FunctionSource", "PagedSource"))]},
        "write_to": _reference("WriteTo"),
        "on_end": {"anyOf": [_reference("OnEnd"), _list_of("OnEnd")]},
    }.get(name)


def _object(shape: type, of_type: str | None = None) -> dict[str, Any]:
    generated = adapter(shape).json_schema()
    fields, required = generated["properties"], generated.get("required", [])
    for name, field in fields.items():
        field.pop("title", None)
        if nested := _nested(name, shape):
            notes = {key: note for key, note in field.items() if key.startswith("x-")}
            fields[name] = {"description": field["description"], **notes, **nested}
    if of_type is not None:
        fields["type"] = {"description": shape.__doc__, "const": of_type}
    if shape is batch_fields.PagedSourceFields:
        fields["method"]["default"] = "GET"
    properties = {name: fields[name] for name in shape.__annotations__}
    ways: dict[str, list[str]] = {name: [name] for name in properties}
    for way, name in spellings(shape).items():
        if way != name:
            ways[name].append(way)
            properties[way] = {**fields[name], "doNotSuggest": True}
    schema = {
        "description": shape.__doc__,
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
        "required": [name for name in required if len(ways[name]) == 1],
    }
    either = [
        {"anyOf": [{"required": [way]} for way in ways[name]]}
        for name in required
        if len(ways[name]) > 1
    ]
    if shape in _ROW_TITLES:
        schema["title"] = _ROW_TITLES[shape]
    if shape in _WAYS:
        schema["x-ways"] = _WAYS[shape]
    return schema | ({"allOf": either} if either else {})


def _one_by_type(kinds: dict[str, type], description: str) -> dict[str, Any]:
    # With `if`, an editor reports what is wrong for this type, not why each other one failed.
    return {
        "description": description,
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"description": "What it does.", "enum": [*kinds]}},
        "allOf": [
            {
                "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
                "then": _reference(shape.__name__),
            }
            for name, shape in kinds.items()
        ],
    }


def circuit_schema() -> dict[str, Any]:
    typed = [*STATE_SHAPES.items(), *BIND_SHAPES.items()]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Latchwork circuit",
        "description": "States by name. Their order does not matter.",
        "type": "object",
        "properties": {
            "$schema": {"description": "Where an editor finds this schema.", "type": "string"},
            "$circuit": {
                "description": circuit_fields.CircuitSettings.__doc__,
                **_reference("Settings"),
            },
        },
        "propertyNames": {"not": {"pattern": r"^End$|^\$(?!(circuit|schema)$)"}},
        "additionalProperties": _reference("State"),
        "minProperties": 1,
        "maxProperties": MAX_STATES + 2,
        "$defs": {
            "State": _one_by_type(STATE_SHAPES, "One step of the circuit."),
            "Bind": _one_by_type(BIND_SHAPES, "What runs for each item."),
            **{shape.__name__: _object(shape, name) for name, shape in typed},
            **{name: _object(shape) for name, shape in _PARTS.items()},
        },
    }
