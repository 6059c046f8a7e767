"""Routes for a load balancer and for Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from latchwork.schedules import ticks
from latchwork.server import shapes
from latchwork.server.permissions import allow
from latchwork.server.replies import reply
from latchwork.server.service import Serving

router = APIRouter(tags=["monitoring"])


@router.get("/healthz", response_model=shapes.Health)
@router.head("/healthz", include_in_schema=False)
@allow("anyone")
async def check_health() -> Response:
    """Answers while the server runs. If its engine or a schedule stops, so does the server."""
    return reply({"status": "ok"})


@router.get("/metrics", response_class=PlainTextResponse)
@allow("viewer")
async def read_metrics(service: Serving) -> Response:
    """In Prometheus's text format."""
    engine = service.engine
    executions = GaugeMetricFamily(
        "latchwork_executions", "Executions in the journal.", labels=["circuit", "status"]
    )
    for labels, count in sorted((await engine.tally()).items()):
        executions.add_metric(labels, count)
    past = GaugeMetricFamily(
        "latchwork_schedule_ticks", "Ticks in the journal.", labels=["schedule", "outcome"]
    )
    for name, outcome, count in await engine.journal.read(ticks.tally):
        past.add_metric([name, outcome], count)
    coming = GaugeMetricFamily(
        "latchwork_schedule_next_timestamp_seconds", "When it fires next.", labels=["schedule"]
    )
    for schedule in service.edits.schedules.values():
        for moment in schedule.coming(engine.clock.now(), 1):
            coming.add_metric([schedule.name], moment)
    problems = GaugeMetricFamily(
        "latchwork_project_problems",
        "Problems in the project's files.",
        len(service.edits.problems),
    )
    answers = CounterMetricFamily("latchwork_http_responses", "Answers sent.", labels=["status"])
    for status, count in sorted(service.answers.items()):
        answers.add_metric([str(status)], count)
    process = ProcessCollector(registry=None).collect()
    scrape = _Scrape([executions, past, coming, problems, answers, *process])
    return Response(generate_latest(scrape), media_type="text/plain; version=0.0.4")


@dataclass(frozen=True, slots=True)
class _Scrape:
    metrics: list[Metric]

    def collect(self) -> Iterator[Metric]:
        return iter(self.metrics)
