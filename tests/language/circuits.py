"""Sample circuits, and short ways to load and evaluate."""

import pytest

from latchwork_circuits.errors import DataError
from latchwork_circuits.loading import BadCircuit, load_circuit
from latchwork_circuits.templates import FixedScope, compile_template


def evaluate(template, data=None, **context):
    return compile_template(template)(data, FixedScope(context))


def error_of(template, data=None, **context):
    compiled = compile_template(template)
    with pytest.raises(DataError) as caught:
        compiled(data, FixedScope(context))
    return caught.value


def load(document, **options):
    return load_circuit("sample", document, file="sample.json", **options)


def problems_of(document, **options):
    with pytest.raises(BadCircuit) as caught:
        load(document, **options)
    return caught.value.problems


def batch(**fields):
    return {
        "type": "batch",
        "collection_path": "$.items",
        "collection_variable": "item",
        "bind": {"type": "function", "function_id": "work"},
        **fields,
    }


def parallel(*roots, **fields):
    return {"type": "parallel", "paths": [{"name": r.lower(), "root": r} for r in roots], **fields}


def every_state():
    """Uses all ten states, a loop, nested parallels and fallbacks."""
    return {
        "$schema": "./circuit.schema.json",
        "$circuit": {
            "description": "A sample",
            "input_schema": {"type": "object"},
            "timeout": 600,
            "max_transitions": 500,
            "max_running": 1,
            "key": "$.period",
        },
        "Fetch page": {
            "type": "webhook",
            "start": True,
            "next": "Any rows?",
            "url": "https://crm.example/rows/{{ $.page }}",
            "method": "GET",
            "headers": {"Authorization": "Bearer {{ secret('TOKEN') }}"},
            "result_path": "$.page",
            "on_error": [
                {
                    "error_type": "timeout_error",
                    "retry": {"attempt": 2, "delay": 0.5, "step_delay": 3, "jitter": True},
                    "fallback": {"next": "Give up", "error_path": "$.error"},
                }
            ],
        },
        "Any rows?": {
            "type": "branch",
            "next": "Wrap up",
            "branches": [
                {"condition": "$.page.rows.size() > 0", "next": "Write rows"},
                {"condition": "$.page.status == 'broken'", "next": "Give up"},
            ],
        },
        "Write rows": batch(next="Pause", degree=10, key="$.item.id", max_failures="1%"),
        "Pause": {"type": "wait", "duration": 5, "next": "Fetch page"},
        "Wrap up": parallel("Mail", "Archive", next="Done"),
        "Mail": {
            "type": "function",
            "function_id": "mail",
            "parameters": {"limit": 18446744073709551617},
            "next": "Done",
            "on_error": [{"error_code": ["A", "B"], "fallback": {"next": "Note"}}],
        },
        "Note": {"type": "pass", "result": None},
        "Archive": parallel("Copy", "Index"),
        "Copy": {"type": "circuit", "circuit_id": "copy"},
        "Index": {"type": "function", "function_id": "index"},
        "Done": {"type": "success"},
        "Give up": {"type": "failure", "error_message": "no page {{ $.page }}"},
    }
