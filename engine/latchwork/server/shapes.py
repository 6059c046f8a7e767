"""The form of each answer, for /openapi.json. Answers are encoded directly, to keep every digit."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from latchwork.records import BatchProgress, Event, Execution, Item
from latchwork.schedules.ticks import Tick
from latchwork_circuits.errors import Problem


class Health(BaseModel):
    status: Literal["ok"]


class Problems(BaseModel):
    problems: list[Problem]


class ErrorDetails(Problems):
    code: str
    message: str


class Error(BaseModel):
    error: ErrorDetails


class Project(Problems):
    name: str
    circuits: list[str]
    functions: list[str]
    generators: list[str]
    webhooks: list[str]


class CircuitSummary(Problems):
    id: str
    description: str


class Circuits(BaseModel):
    circuits: list[CircuitSummary]


class CircuitFile(Problems):
    id: str
    text: str
    version: str


class Text(BaseModel):
    text: str


class Executions(BaseModel):
    executions: list[Execution]
    next: str | None


class Details(BaseModel):
    batches: list[BatchProgress]
    children: list[Execution]
    retries: list[Execution]
    not_rerun: list[str]


class Definitions(BaseModel):
    definitions: dict[str, str]


class Items(BaseModel):
    items: list[Item]
    next: str | None


class LogLine(BaseModel, extra="allow"):
    """Each event adds fields of its own, such as `input`, `output` or `error`."""

    position: int
    time: datetime
    frame: str
    circuit_id: str
    state: str
    event: Event
    attempt: int
    item_id: str | None
    item_key: Any


class Logs(BaseModel):
    logs: list[LogLine]
    next: int | None


class Schedule(BaseModel):
    name: str
    circuit_id: str
    description: str
    timezone: str
    on_file: str | None
    enabled: bool
    overlap: Literal["skip", "queue", "allow"]
    missed: Literal["last", "all", "none"]
    next_times: list[datetime]
    last_tick: Tick | None


class Schedules(Problems):
    schedules: list[Schedule]


class Ticks(BaseModel):
    ticks: list[Tick]
    next: int | None


class CatalystExecution(BaseModel):
    id: str
    name: str
    status: Literal["running", "success", "partial", "failure", "aborted"]
    status_code: int | None
    start_time: str
    end_time: str | None
    input: Any
    output: Any
    execution_meta: dict[str, Any]
    circuit_details: dict[str, str]


class Catalyst(BaseModel):
    status: Literal["success"]
    data: CatalystExecution


class CatalystErrorDetails(BaseModel):
    error_code: str
    message: str


class CatalystError(BaseModel):
    status: Literal["failure"]
    data: CatalystErrorDetails
