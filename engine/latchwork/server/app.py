"""The routes, put together behind the guard."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from latchwork.server import catalyst, circuits, executions, monitoring, schedules, shapes
from latchwork.server.guard import Guard
from latchwork.server.replies import answer_error
from latchwork.server.service import Service
from latchwork.server.static_files import StaticFiles
from latchwork_circuits.errors import LatchworkError


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds the token, which FastAPI never sees."""
        described = super().openapi()
        described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        described["security"] = [{"token": []}]
        return described


def build_app(service: Service, token: str) -> ASGIApp:
    api = _Api(
        title="Latchwork",
        version=version("latchwork"),
        docs_url=None,  # Those pages load scripts from other hosts.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    api.state.service = service
    for module in (circuits, executions, schedules, monitoring):
        api.include_router(module.router, responses=_errors(shapes.Error))
    api.include_router(catalyst.router, responses=_errors(shapes.CatalystError))
    for kind in (LatchworkError, OSError, RequestValidationError, HTTPException, Exception):
        api.add_exception_handler(kind, answer_error)
    return Guard(api, token, StaticFiles(), service.answers)


def _errors(shape: type) -> dict[int | str, dict[str, Any]]:
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{shape.__name__}"}}}
    return {
        "4XX": {"description": "The request is refused.", "model": shape, "content": content},
        503: {"description": "The journal or the project is out of reach.", "content": content},
    }
