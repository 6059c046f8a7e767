import os

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Collector:
    """Takes OTLP over HTTP. It also answers any other path, as a webhook's target."""

    def __init__(self):
        self.spans, self.bodies, self.parents_named = [], [], []

    async def handle(self, request):
        if request.path != "/v1/traces":
            self.parents_named.append(request.headers.get("traceparent"))
            return web.json_response({})
        self.bodies.append(await request.read())
        for resource in ExportTraceServiceRequest.FromString(self.bodies[-1]).resource_spans:
            self.spans += [span for scope in resource.scope_spans for span in scope.spans]
        return web.Response(content_type="application/x-protobuf")

    def paths(self):
        """Each span by its name and its ancestors'. One whose parent never came raises."""
        by_id = {span.span_id: span for span in self.spans}
        assert len(by_id) == len(self.spans)

        def path(span):
            above = f"{path(by_id[span.parent_span_id])} > " if span.parent_span_id else ""
            return above + span.name

        return sorted(map(path, self.spans))

    def only(self, name):
        [span] = [span for span in self.spans if span.name == name]
        return span


@pytest.fixture
async def collector(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("OTEL_"):
            monkeypatch.delenv(name)
    collector = Collector()
    async with RawTestServer(collector.handle) as server:
        collector.url = f"http://127.0.0.1:{server.port}"
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        yield collector
