"""Routes for the project and its circuits."""

import asyncio
import json
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from latchwork.server import shapes
from latchwork.server.bodies import Draft, Export, Save, Version
from latchwork.server.circuit_files import version_of
from latchwork.server.replies import reply, told
from latchwork.server.service import Service, Serving
from latchwork_circuits.errors import Problem, Refused
from latchwork_circuits.export import export
from latchwork_circuits.loading import load_circuit
from latchwork_circuits.model import Json
from latchwork_circuits.schema import circuit_schema

router = APIRouter(prefix="/api", tags=["circuits"])


@router.get("/project", response_model=shapes.Project)
async def read_project(service: Serving) -> Response:
    """The ids that a circuit can use, and what is wrong with the project's files."""
    service.edits.reread_circuits()
    project = service.project
    functions = sorted(project.functions.items())
    return reply(
        {
            "name": service.directory.resolve().name,
            "circuits": project.circuit_ids(),
            "functions": [name for name, each in functions if not each.is_generator],
            "generators": [name for name, each in functions if each.is_generator],
            "webhooks": sorted(project.settings.webhooks),
            "problems": told(service.edits.problems),
        }
    )


@router.get("/schema", response_model=dict[str, Json])
async def read_schema() -> Response:
    """The JSON Schema of a circuit."""
    return reply(circuit_schema())


@router.get("/circuits", response_model=shapes.Circuits)
async def list_circuits(service: Serving) -> Response:
    return reply(
        {
            "circuits": [
                {
                    "id": circuit_id,
                    "description": service.description_of(circuit_id),
                    "problems": told(service.project.validate([circuit_id])),
                }
                for circuit_id in service.project.circuit_ids()
            ]
        }
    )


@router.get("/circuits/{circuit_id}", response_model=shapes.CircuitFile)
async def read_circuit(circuit_id: str, service: Serving) -> Response:
    """The file as it is, broken or not."""
    content = service.files.read(circuit_id)
    return _file_reply(circuit_id, content, await _check(service, circuit_id, content))


@router.put(
    "/circuits/{circuit_id}", response_model=shapes.CircuitFile, openapi_extra=Save.described()
)
async def save_circuit(circuit_id: str, request: Request, service: Serving) -> Response:
    """Saves atomically, unless the file changed since `version` was read."""
    body, files = await Save.of(request), service.files
    content = body.text.encode()
    files.path_for(circuit_id)
    problems = await _check(service, circuit_id, content)
    if problems and not body.allow_problems:
        raise Refused(problems)
    await asyncio.to_thread(files.save, circuit_id, content, body.version)
    service.edits.reread_circuits()
    return _file_reply(circuit_id, content, problems)


@router.delete("/circuits/{circuit_id}", response_model=shapes.Problems)
async def delete_circuit(
    circuit_id: str, query: Annotated[Version, Query()], service: Serving
) -> Response:
    """Deletes the file, and tells what is wrong with the project without it."""
    await asyncio.to_thread(service.files.delete, circuit_id, query.version)
    service.edits.reread_circuits()
    return reply({"problems": told(service.edits.problems)})


@router.post("/validate", response_model=shapes.Problems, openapi_extra=Draft.described())
async def validate_circuit(request: Request, service: Serving) -> Response:
    draft = await Draft.of(request)
    problems = await _check(service, draft.circuit_id, _content(service, draft))
    return reply({"problems": told(problems)})


@router.post("/export", response_model=shapes.Text, openapi_extra=Export.described())
async def export_circuit(request: Request, service: Serving) -> Response:
    draft = await Export.of(request)
    # A pasted circuit can be converted or drawn before its functions are written.
    circuit = await asyncio.to_thread(load_circuit, draft.circuit_id, _content(service, draft))
    return reply({"text": await asyncio.to_thread(export, circuit, draft.format)})


def _content(service: Service, draft: Draft) -> bytes:
    return service.files.read(draft.circuit_id) if draft.text is None else draft.text.encode()


async def _check(service: Service, circuit_id: str, content: bytes) -> list[Problem]:
    return await asyncio.to_thread(service.project.check, circuit_id, content)


def _file_reply(circuit_id: str, content: bytes, problems: list[Problem]) -> Response:
    text = content.decode(json.detect_encoding(content), errors="replace")
    version = version_of(content)
    return reply({"id": circuit_id, "text": text, "version": version, "problems": told(problems)})
