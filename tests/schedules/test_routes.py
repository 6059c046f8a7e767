import pytest

from tests.cli.harness import Folder
from tests.server.harness import Server


@pytest.fixture
def server(world):
    world.circuit("picky", {"$circuit": {"input_schema": False}, "Echo": {"type": "pass"}})
    world.schedules(
        payday="circuit = 'echo'; cron = '0 6 1 1 *'; holidays = ['2027-12-31', '2027-12-24']",
        files="circuit = 'echo'; on_file = 'inbox/*.csv'",
        picky="circuit = 'picky'; at = '2150-01-01T00:00'",
    )
    with Folder(world.path) as folder:
        running = Server(folder)
        yield running
        running.stop()


def test_an_operator_pauses_fires_and_resumes_and_sees_what_needs_a_person(server):
    paused = server.ask("POST", "/api/schedules/payday/pause", {"note": "audit"})
    server.ask("POST", "/api/schedules/payday/pause", {}, status=409)
    shown = server.get("/api/schedules/payday")
    assert (shown["paused"]["by"], shown["next_times"]) == (paused["by"], [])
    assert shown["holidays"] == ["2027-12-24", "2027-12-31"]
    [tick] = server.ask("POST", "/api/schedules/payday/fire", {})["ticks"]
    assert server.reaches(tick["execution_id"], "success")["origin"] == "schedule"
    server.ask("POST", "/api/schedules/payday/resume", {})
    assert len(server.get("/api/schedules/payday")["next_times"]) == 5
    server.ask("POST", "/api/schedules/paydy/fire", {}, status=404)

    server.ask("POST", "/api/schedules/picky/fire", {}, status=422)
    [refused] = server.get("/api/refused-ticks")["ticks"]
    server.ask("POST", f"/api/schedules/picky/ticks/{refused['number']}/dismiss", {})
    assert server.get("/api/refused-ticks")["ticks"] == []

    [problem] = server.get("/api/schedules")["problems"]
    assert problem["field"] == "schedules.files.on_file"
    assert "'inbox' does not exist" in server.log
