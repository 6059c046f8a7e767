"""Functions and servers that misbehave, from the command to the report."""

import json
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cli.harness import batch, call
from tests.faults.project import calls_of

AGAIN = [{"error_type": "any", "retry": {"attempt": 1, "delay": 0}}]


def run(cli, items, exits):
    return cli("run", "main", "--input", json.dumps({"items": items}), "--json", exits=exits).json


def codes(report):
    return [error["error_code"] for error in report["errors"]]


def test_a_worker_that_dies_fails_only_its_own_item(cli):
    cli.circuit("main", {"Each": batch("unruly", degree=2, pace="rolling")})
    report = run(cli, ["a", "exits", "vanishes", "b", "is killed", "c"], exits=3)["output"]
    assert report["results"] == ["fine", None, None, "fine", None, "fine"]
    assert codes(report) == ["SystemExit", "WORKER_DIED", "WORKER_DIED"]


@pytest.mark.parametrize("function_id", ["gated", "in_thread", "in_worker"])
def test_a_function_that_hangs_times_out_and_the_command_ends(cli, function_id):
    cli.circuit("main", {"Each": batch(call(function_id, timeout=0.1, on_error=AGAIN), degree=2)})
    error = run(cli, [0, 1], exits=1)["error"]
    assert error["error_type"] == "timeout_error"
    assert codes(error["report"]) == ["EXC_TME_EXC", "EXC_TME_EXC"]


def test_at_most_once_gets_past_a_function_that_kills_the_engine(cli):
    cli.circuit("main", {"Each": batch(call("fatal", at_most_once=True))})
    cli("run", "main", "--input", '{"items": [0, 1, 2]}', exits=9)
    [execution] = cli("resume", "--json", exits=3).json
    assert codes(execution["output"]) == ["OUTCOME_UNKNOWN"]
    assert [index for _, index, _ in calls_of(cli)] == ["0", "1", "2"]


class Unreliable(BaseHTTPRequestHandler):
    """Misbehaves as its path says, until it is mended."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        server, way = self.server, self.path[1:]
        server.keys[way].append(self.headers["Idempotency-Key"])
        if server.mended.is_set():
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nbooked")
        elif way == "stalls":
            server.mended.wait()
        elif way == "breaks-off":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nbook")
        elif way == "never-ends":
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                while not server.mended.wait(0.05):
                    self.wfile.write(b".")


@pytest.fixture
def bank():
    with ThreadingHTTPServer(("127.0.0.1", 0), Unreliable) as server:
        server.keys, server.mended = defaultdict(list), threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.mended.set()
        server.shutdown()


WAYS = ["stalls", "never-ends", "drops", "breaks-off"]


def run_against(cli, bank, **fields):
    url = f"http://127.0.0.1:{bank.server_port}/{{{{ $.item }}}}"
    bind = {"type": "webhook", "url": url, "timeout": 2, **fields}
    cli.circuit("main", {"Each": batch(bind, degree=4, key="$.item")})
    execution = run(cli, WAYS, exits=1)
    bank.mended.set()
    return execution["id"], codes(execution["error"]["report"])


def test_a_request_that_a_server_lost_is_retried_under_its_key(cli, bank):
    execution_id, found = run_against(cli, bank)
    assert found == ["EXC_TME_EXC", "EXC_TME_EXC", "CONNECTION_FAILED", "CONNECTION_FAILED"]
    assert cli("retry", execution_id).json["results"] == ["booked"] * 4
    assert [(len(bank.keys[way]), len(set(bank.keys[way]))) for way in WAYS] == [(2, 1)] * 4


def test_a_lost_at_most_once_request_is_sent_again_only_by_resend(cli, bank):
    execution_id, found = run_against(cli, bank, at_most_once=True, on_error=AGAIN)
    assert found == ["OUTCOME_UNKNOWN"] * 4
    cli("retry", execution_id, exits=2)
    cli("retry", execution_id, "--item", "drops", exits=2)
    report = cli("retry", execution_id, "--item", "drops", "--resend", exits=3).json
    assert report["results"] == [None, None, "booked", None]
    assert [len(bank.keys[way]) for way in WAYS] == [1, 1, 2, 1]
