"""What requests carry. Bodies are read here because FastAPI's own reader rounds numbers."""

from typing import Annotated, Any, Literal, Self

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import ClientDisconnect

from latchwork.server.replies import BadRequest, TooLarge
from latchwork.statuses import ItemStatus, Status
from latchwork_circuits.errors import DataError, Problem
from latchwork_circuits.suggestions import did_you_mean
from latchwork_circuits.values import MAX_BYTES, kind, parse

LONGEST_WAIT = 3600
LARGEST_NUMBER = 2**63 - 1

# These go into text columns, and PostgreSQL's hold no NUL.
Name = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
Seconds = Annotated[float, Field(ge=0, le=LONGEST_WAIT)]
Limit = Annotated[int, Field(ge=1, le=1000)]
Position = Annotated[int, Field(ge=0, le=LARGEST_NUMBER)]


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    @classmethod
    async def of(cls, request: Request) -> Self:
        try:
            value = parse(await _read(request) or b"{}")
        except DataError as error:
            raise BadRequest(f"The body cannot be read: {error.message}") from None
        if not isinstance(value, dict):
            raise BadRequest(f"The body must be a JSON object, and is {kind(value)}.")
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            problems = {}
            for each in error.errors(include_input=False)[:20]:
                field, message = str(each["loc"][0]), each["msg"]
                if each["type"] == "extra_forbidden":
                    message = (
                        f"There is no such field.{did_you_mean(field, list(cls.model_fields))}"
                    )
                problems[field] = Problem(message, field=field)
            raise BadRequest(problems.values()) from None

    @classmethod
    def described(cls) -> dict[str, Any]:
        """Its place in the OpenAPI description of a route."""
        schema = cls.model_json_schema()
        content = {"application/json": {"schema": schema}}
        return {"requestBody": {"required": "required" in schema, "content": content}}


async def _read(request: Request) -> bytes:
    too_large = TooLarge("The body is larger than 128 MB. Give a batch that much as a `source`.")
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    chunks, size = [], 0
    try:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > MAX_BYTES:
                raise too_large
            chunks.append(chunk)
    except ClientDisconnect:
        raise BadRequest("The connection closed before the body ended.") from None
    return b"".join(chunks)


class Draft(Body):
    circuit_id: Name = "draft"
    text: str | None = Field(None, description="The circuit's JSON. Without it, the saved one.")


class Export(Draft):
    format: Literal["json", "builder", "mermaid", "svg"] = "json"


class Save(Body):
    text: str
    version: str | None = Field(None, description="As it was read; null for a new circuit.")
    allow_problems: bool = False


class Waiting(Body):
    wait: bool | Seconds = Field(False, description="Seconds to wait for the execution to end.")

    @property
    def seconds(self) -> float:
        return LONGEST_WAIT if self.wait is True else self.wait


class Start(Waiting):
    circuit_id: Name | None = None
    input: Any = Field(default_factory=dict)
    name: Name | None = None
    key: Name | int | None = None
    text: str | None = Field(None, description="An unsaved draft to run, as JSON text.")


class Retry(Waiting):
    items: list[Name | int] = Field([], description="Keys or ids. Without them, all that failed.")
    patch: Any = Field(None, description="A JSON merge patch for the failed state's input.")
    result: Any = Field(None, description="The result of a call whose outcome was lost.")
    latest: bool = False


class CatalystStart(Body):
    model_config = ConfigDict(extra="ignore")  # Their SDKs may send more than we use.

    name: Name | None = None
    input: Any = Field(default_factory=dict)


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Version(Parameters):
    version: str


class OneExecution(Parameters):
    wait: Seconds = 0
    data: bool = Field(True, description="False leaves `input` and `output` null.")


class ExecutionFilter(Parameters):
    circuit: str | None = None
    status: Status | None = None
    parent: str | None = None
    limit: Limit = 100
    cursor: str | None = None


class ItemPage(Parameters):
    status: ItemStatus | None = None
    key: str | None = None
    key_prefix: str | None = None
    batch: str | None = None
    limit: Limit = 100
    cursor: str | None = None


class NumberedPage(Parameters):
    limit: Limit = 100
    cursor: Position | None = None


class LogPage(NumberedPage):
    item: str | None = None
    frames: Literal["main"] | None = None
    data: bool = Field(True, description="False leaves out inputs, parameters and results.")


class Following(Parameters):
    logs: Literal["main", "all"] | None = None
    cursor: Position | None = None


class Upcoming(Parameters):
    next: Annotated[int, Field(ge=0, le=1000)] = 5
