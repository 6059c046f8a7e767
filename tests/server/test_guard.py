import pytest

from latchwork.server.static_files import StaticFiles
from tests.server.harness import TOKEN, Server


@pytest.mark.parametrize("route", ["GET /docs", "POST /healthz", "PUT /", "GET /callbacks"])
def test_what_is_no_route_needs_a_token_too(server, route):
    assert server.send(*route.split(), headers={}).status == 401


@pytest.mark.parametrize(
    "offered", ["Bearer", "Bearer wrong", f"Bearer {TOKEN}x", f"Basic {TOKEN}", TOKEN, "Bearer é"]
)
def test_a_wrong_token_is_refused(server, offered):
    answer = server.send("GET", "/api/project", headers={"Authorization": offered})
    assert (answer.status, answer.json["error"]["code"]) == (401, "unauthorized")
    assert answer.headers["www-authenticate"] == "Bearer"


def test_a_given_token_is_never_printed(server):
    assert TOKEN not in server.log + str(server.announced)


def test_without_a_given_token_it_makes_one_for_the_builders_link(folder):
    server = Server(folder, token=None)
    assert server.url.startswith("http://127.0.0.1:")
    assert len(server.token) >= 32
    assert server.announced["builder"] == f"{server.url}/#token={server.token}"
    assert server.token not in server.log
    assert server.send("GET", "/api/project", headers={"Authorization": "Bearer "}).status == 401
    assert "echo" in server.get("/api/project")["circuits"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"circuit_id": "echo",}', 400, "line 1, column"),
        (b"\xff\xfe\xfd", 400, "UTF-8"),
        (b"[]", 400, "is a list"),
        (b"", 400, "circuit_id"),
        (b'{"circuit_id": 7}', 400, "circuit_id: Input should be a valid string"),
        (b'{"circuit_id": "echo", "inptu": 1}', 400, "Did you mean 'input'?"),
        (b'{"circuit_id": "echo", "input": NaN}', 400, "NaN"),
        (b'{"circuit_id": "echo", "input": "\\ud800"}', 400, "not valid JSON"),
        (b'{"circuit_id": "echo", "name": "a\\u0000"}', 400, "name"),
        (b'{"circuit_id": "echo", "wait": -1}', 400, "wait"),
        (b'{"circuit_id": "echo", "wait": 1%s}' % (b"0" * 400), 400, "wait"),
        (b'{"circuit_id": "echo", "input": 1e999999999}', 400, "digits"),
        (b'{"input": %s}' % (b"[" * 100_000), 400, "200"),
        (b'{"circuit_id": "ecko"}', 404, "Did you mean 'echo'?"),
        (b'{"circuit_id": "../circuits/echo"}', 404, "no circuit"),
        (b'{"circuit_id": "strict"}', 422, "period"),
        (b'{"text": "{"}', 422, "not valid JSON"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_start_is_refused_with_its_cause(server, body, status, cause):
    assert cause in server.ask("POST", "/api/executions", body, status)["error"]["message"]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/api/executions?limit=0", 400, "limit"),
        ("/api/executions?status=done", 400, "'success'"),
        ("/api/executions?circut=echo", 400, "circut"),
        ("/api/executions?circuit=%00", 400, "NUL"),
        ("/api/executions/nope", 404, "no execution 'nope'"),
        ("/api/executions/nope/events", 404, "no execution"),
        ("/api/executions/nope/logs?cursor=" + "9" * 30, 400, "cursor"),
        ("/api/schedules/fra/ticks", 404, "'far'?"),
        ("/api/nothing", 404, "/openapi.json"),
    ],
)
def test_a_bad_address_is_refused_with_its_cause(server, path, status, cause):
    assert cause in server.ask("GET", path, status=status)["error"]["message"]


def test_a_wrong_method_is_told_the_right_ones(server):
    answer = server.send("PATCH", "/api/circuits/echo")
    assert (answer.status, answer.headers["allow"]) == (405, "GET, PUT, DELETE")


def test_a_body_that_says_it_is_too_large_is_refused_unread(server):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Length": str(10**10)}
    answer = server.send("POST", "/api/executions", b"{", headers)
    assert (answer.status, answer.json["error"]["code"]) == (413, "too_large")


def test_a_body_of_unstated_length_is_refused_at_the_limit(server):
    answer = server.send("POST", "/api/executions", (b" " * 2**20 for _ in range(130)))
    assert answer.status == 413
    assert "128 MB" in answer.json["error"]["message"]


async def fetch(files, path):
    sent = []

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "GET", "path": path, "query_string": b"", "headers": []}
    await files.find(path)(scope | {"asgi": {"spec_version": "2.4"}}, None, send)
    headers = {name.decode(): value.decode() for name, value in sent[0]["headers"]}
    return sent[0]["status"], headers, b"".join(each.get("body", b"") for each in sent).decode()


async def test_only_the_builders_own_files_are_public(tmp_path):
    (tmp_path / "static/assets").mkdir(parents=True)
    (tmp_path / "static/index.html").write_text("<p>builder")
    (tmp_path / "static/assets/app-1.js").write_text("start()")
    (tmp_path / "private.txt").write_text("private")
    files = StaticFiles(tmp_path / "static")
    status, headers, text = await fetch(files, "/")
    assert (status, text, headers["cache-control"]) == (200, "<p>builder", "no-cache")
    assert "script-src 'self';" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    status, headers, text = await fetch(files, "/assets/app-1.js")
    assert (status, text) == (200, "start()")
    assert headers["content-type"].startswith("text/javascript")
    for path in (
        "/../private.txt",
        "/assets/../../private.txt",
        "/assets",
        f"/{tmp_path}/private.txt",
    ):
        assert files.find(path) is None


async def test_without_the_builders_files_the_page_says_what_to_do(tmp_path):
    status, _, text = await fetch(StaticFiles(tmp_path / "static"), "/")
    assert status == 200
    assert "Install Node.js 20.19 or later, then install Latchwork again." in text
