import asyncio
import gzip
import socket

import pytest
from aiohttp import web

from latchwork_bindings.calls import OutcomeLost
from latchwork_bindings.webhooks import responses
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Webhook
from tests.bindings.calling import failure, send


@pytest.mark.parametrize(
    ("body", "media", "result"),
    [
        (b"[100000000000000000000001]", "text/plain", [100000000000000000000001]),
        (b"caf\xe9", "text/plain; charset=ISO-8859-1", "café"),
        (b"\xff{", "application/json; charset=nonsense", "\ufffd{"),
        (b"", "application/json", None),
    ],
)
async def test_the_result_is_json_else_text_else_null(outside_with, serve, body, media, result):
    server = await serve(lambda _: web.Response(body=body, headers={"Content-Type": media}))
    assert await send(outside_with(), url=server.url) == result


async def test_a_full_response_has_status_and_headers(outside_with, serve):
    headers = [("X-Next", "a"), ("X-Next", "b")]
    server = await serve(lambda _: web.json_response([1], status=201, headers=headers))
    result = await send(outside_with(), url=server.url, full_response=True)
    assert (result["status_code"], result["headers"]["x-next"], result["body"]) == (
        201,
        "a, b",
        [1],
    )


@pytest.mark.parametrize(
    ("status", "error_type", "kind"),
    [
        (401, "authorization_failure", StateError),
        (403, "authorization_failure", StateError),
        (404, "execution_failure", StateError),
        (503, "execution_failure", StateError),
        (502, "execution_failure", OutcomeLost),
        (504, "execution_failure", OutcomeLost),
    ],
)
async def test_an_http_error_carries_its_response(outside_with, serve, status, error_type, kind):
    server = await serve(lambda _: web.json_response({"why": "no"}, status=status))
    error = await failure(send(outside_with(), url=server.url))
    assert (type(error), error.error_type, error.code) == (kind, error_type, str(status))
    assert error.extra == {"response": {"status_code": status, "body": {"why": "no"}}}


async def test_a_request_that_never_left_has_no_lost_outcome(outside_with, serve):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening.getsockname()[1]}"
        error = await failure(send(outside_with(), url=url))
        assert (type(error), error.code) == (StateError, "CONNECTION_FAILED")
        unlistening.listen()  # It now accepts, but never answers a TLS handshake.
        error = await failure(send(outside_with(), url=url.replace("http", "https"), timeout=0.1))
        assert (type(error), error.error_type) == (StateError, "timeout_error")


def drop(request):
    request.transport.abort()
    return web.Response()


async def stall(request):
    await asyncio.Event().wait()


async def trickle(request):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b" ")
        await asyncio.sleep(0.01)


async def cut_short(request):
    response = web.StreamResponse(headers={"Content-Length": "10"})
    await response.prepare(request)
    await response.write(b"12")
    request.transport.close()
    return response


@pytest.mark.parametrize("method", ["POST", "PUT", "GET"])
@pytest.mark.parametrize("answer", [drop, cut_short])
async def test_a_broken_connection_is_lost_and_not_sent_again(outside_with, serve, answer, method):
    server = await serve(answer)
    error = await failure(send(outside_with(), url=server.url, method=method, once=True))
    assert (type(error), error.code, len(server.requests)) == (OutcomeLost, "CONNECTION_FAILED", 1)


@pytest.mark.parametrize("answer", [stall, trickle])
async def test_a_server_that_never_finishes_times_out(outside_with, serve, answer):
    server, outside = await serve(answer), outside_with()
    while not server.requests:  # On a busy machine it may time out before it leaves.
        error = await failure(send(outside, url=server.url, timeout=0.2))
    assert (type(error), error.error_type) == (OutcomeLost, "timeout_error")


async def flood(request):
    response = web.StreamResponse(status=int(request.query.get("status", 200)))
    await response.prepare(request)
    while True:
        await response.write(b"x" * 65536)


async def promise_too_much(request):
    await web.StreamResponse(headers={"Content-Length": str(10**12)}).prepare(request)
    await stall(request)


def inflate(request):
    return web.Response(body=gzip.compress(b" " * 5_000_000), headers={"Content-Encoding": "gzip"})


@pytest.mark.parametrize("answer", [flood, promise_too_much, inflate])
async def test_a_response_past_the_limit_is_dropped(outside_with, serve, monkeypatch, answer):
    monkeypatch.setattr(responses, "MAX_BYTES", 1 << 20)
    error = await failure(send(outside_with(), url=(await serve(answer)).url))
    assert (type(error), error.code) == (OutcomeLost, "TOO_LARGE")


async def test_an_endless_error_keeps_its_status_and_its_start(outside_with, serve):
    error = await failure(send(outside_with(), url=(await serve(flood)).url + "?status=500"))
    assert error.extra["response"] == {"status_code": 500, "body": "x" * 65_536 + "…"}


async def test_a_429_pauses_every_caller_and_is_sent_again(outside_with, serve, clock):
    times, marks, began = [], [], clock.now()

    def answer(request):
        times.append(clock.now() - began)
        return web.Response(status=429 if len(times) == 1 else 200, headers={"Retry-After": "30"})

    async def mark():
        marks.append(len(times))

    outside = outside_with(webhooks={"w": {"url": (await serve(answer)).url, "concurrency": 1}})
    await asyncio.gather(*(send(outside, webhook_id="w", before_send=mark) for _ in range(3)))
    assert (times, marks) == ([0, 30, 30, 30], [0, 1, 2])


@pytest.mark.parametrize(
    ("headers", "waited"),
    [
        ({"Retry-After": "99999999"}, 6000),
        (
            {
                "Retry-After": "Fri, 01 Jan 2027 00:00:07 GMT",
                "Date": "Fri, 01 Jan 2027 00:00:00 GMT",
            },
            70,
        ),
        ({"Retry-After": "soon"}, 1 + 2 + 4 + 8 + 16 + 32 + 4 * 60),
    ],
)
async def test_a_429_is_sent_again_ten_times_at_most(outside_with, serve, clock, headers, waited):
    server, began = await serve(lambda _: web.Response(status=429, headers=headers)), clock.now()
    assert (await failure(send(outside_with(), url=server.url))).code == "429"
    assert (len(server.requests), clock.now() - began) == (11, waited)


async def test_the_engine_is_asked_only_once_the_limits_are_won(outside_with, serve):
    server, asked = await serve(), []

    class Watched:
        payload, idempotency_key = b"1", "k"

        async def depart(self):
            asked.append(len(server.requests))

    outside = outside_with(webhooks={"w": {"url": server.url, "concurrency": 1}})
    state = Webhook(name="Send", webhook_id="w")
    await asyncio.gather(*(outside.call(state, Watched()) for _ in range(3)))
    assert asked == [0, 1, 2]


def redirecting(status, then=200):
    def answer(request):
        if request.path == "/":
            return web.Response(status=status, headers={"Location": "/there"})
        return web.Response(status=then, headers={"Retry-After": "0"})

    return answer


@pytest.mark.parametrize(
    ("status", "method"), [(301, "POST"), (302, "GET"), (303, "GET"), (307, "POST"), (308, "POST")]
)
async def test_a_redirect_repeats_only_work_that_was_not_done(outside_with, serve, status, method):
    server = await serve(redirecting(status))
    await send(outside_with(), [1], url=server.url)
    seen = server.requests[1]
    assert (seen.target, seen.method, seen.body) == ("/there", method, b"[1]" * (method == "POST"))


async def test_work_that_was_done_is_not_repeated_for_a_missing_receipt(outside_with, serve):
    server = await serve(redirecting(303, then=429))
    assert isinstance(await failure(send(outside_with(), url=server.url)), OutcomeLost)
    assert [seen.method for seen in server.requests].count("POST") == 1


async def test_redirects_end(outside_with, serve):
    server = await serve(lambda _: web.Response(status=307, headers={"Location": "/"}))
    assert "too many" in (await failure(send(outside_with(), url=server.url))).message
