"""Names, sign-ins and the audit trail."""

import getpass
from http.cookies import SimpleCookie

import pytest

from tests.server.harness import TOKEN, Server, bearer, events

HOST = {"Host": "127.0.0.1:8700"}  # A restarted server has another port here, but not in real use.


def add(folder, name, role, *words):
    return folder("access", "add", name, "--role", role, "--json", *words).json["token"]


def sign_in(server, token):
    """The headers that the browser sends from then on."""
    answer = server.send("POST", "/api/sign-in", None, HOST | bearer(token))
    cookie = answer.headers["set-cookie"].partition(";")[0]
    return HOST | {"Cookie": cookie, "X-Latchwork-Proof": answer.json["proof"]}


def me(server, headers):
    answer = server.send("GET", "/api/me", None, headers)
    return answer.json.get("name", answer.status)


def test_a_name_lasts_across_a_restart_and_ends_when_it_is_removed(folder, journal):
    there = ("--journal", journal)
    token = add(folder, "Ana Müller", "operator", *there)
    first = Server(folder, *there)
    browser = sign_in(first, token)
    napping = first.start("nap", {"seconds": 100_000})["id"]
    first.kill()

    server = Server(folder, *there)
    assert me(server, browser) == me(server, bearer(token)) == "Ana Müller"
    [listed] = server.get("/api/access")["names"]
    assert [listed] == folder(*there, "--json", "access", "list").json
    assert (listed["name"], listed["role"]) == ("Ana Müller", "operator")
    with server.open("GET", f"/api/executions/{napping}/events", None, browser) as stream:
        assert next(events(stream))[0] == "progress"
        folder("access", "remove", "Ana Müller", *there)
        assert "end" not in {name for name, _, _ in events(stream)}
    add(folder, "Ana Müller", "viewer", *there)
    assert me(server, browser) == me(server, bearer(token)) == 401

    acts = folder("audit", "--subject", "Ana Müller", "--json", *there).json
    assert [(act["who"], act["action"], act["details"]["role"]) for act in acts] == [
        (getpass.getuser(), "add_access", "viewer"),
        (getpass.getuser(), "remove_access", "operator"),
        (getpass.getuser(), "add_access", "operator"),
    ]
    assert server.every("/api/audit", "acts", subject="Ana Müller", limit=2) == acts
    server.stop()
    assert token not in first.log + server.log


def test_catalysts_starts_and_aborts_are_recorded_under_the_callers_name(server):
    theirs = {"Authorization": f"Zoho-oauthtoken {add(server.folder, 'crm', 'operator')}"}
    nap = "/baas/v1/project/1/circuit/nap"
    started = server.send("POST", f"{nap}/execute", {"input": {"seconds": 9999}}, theirs)
    its = started.json["data"]["id"]
    assert server.send("DELETE", f"{nap}/execution/{its}", None, theirs).status == 200
    acts = server.get("/api/audit", execution=its)["acts"]
    assert [(act["who"], act["action"]) for act in acts] == [("crm", "abort"), ("crm", "start")]


def test_the_journal_holds_no_token_and_no_half_of_a_sign_in(server):
    token = add(server.folder, "kept", "viewer")
    browser = sign_in(server, token)
    files = (server.folder.path / ".latchwork").glob("journal.db*")
    stored = b"".join(file.read_bytes() for file in files if file.is_file())
    assert b"kept" in stored
    for secret in (token, browser["Cookie"].partition("=")[2], browser["X-Latchwork-Proof"]):
        assert secret.encode() not in stored


def test_neither_half_of_a_sign_in_is_of_use_alone(server):
    browser, other = sign_in(server, TOKEN), sign_in(server, TOKEN)
    cookie, proof = {"Cookie": browser["Cookie"]}, browser["X-Latchwork-Proof"]
    assert me(server, browser) == "server-token"
    assert me(server, HOST | cookie) == me(server, HOST | {"X-Latchwork-Proof": proof}) == 401
    assert me(server, other | cookie) == 401
    assert (
        server.send("GET", f"/api/audit?limit=1&proof={proof}", None, HOST | cookie).status == 200
    )
    assert server.send("POST", "/api/sign-in", None, browser).status == 401
    assert server.send("POST", "/api/sign-out", None, browser).status == 200
    assert (me(server, browser), me(server, other)) == (401, "server-token")


@pytest.mark.parametrize(("origin", "secure"), [("http://localhost", ""), ("https://a.test", True)])
def test_the_cookie_is_kept_from_scripts_and_other_sites(server, origin, secure):
    answer = server.send("POST", "/api/sign-in", None, HOST | bearer(TOKEN) | {"Origin": origin})
    cookie = SimpleCookie(answer.headers["set-cookie"])["latchwork-8700"]
    assert (cookie["httponly"], cookie["samesite"], cookie["secure"]) == (True, "strict", secure)
    assert int(cookie["max-age"]) == 30 * 24 * 3600


def test_a_sign_in_outlasts_a_made_token_but_not_a_given_one(folder):
    made = Server(folder, token=None)
    by_made = sign_in(made, made.token)
    made.kill()
    given = Server(folder)
    by_given = sign_in(given, TOKEN)
    assert me(given, by_made) == 401
    given.kill()
    made = Server(folder, token=None)
    assert (me(made, by_made), me(made, by_given)) == ("server-token", 401)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("add", "ANA", "--role", "admin"), "'ana' exists already"),
        (("add", "Server-Token", "--role", "admin"), "kept for the server's own token"),
        (("add", "a\nb", "--role", "admin"), "cannot be a name"),
        (("remove", "anna"), "Did you mean 'ana'?"),
    ],
)
def test_a_bad_name_is_refused_with_its_cause(folder, words, cause):
    add(folder, "ana", "viewer")
    done = folder("access", *words, exits=2)
    assert cause in done.err
    assert done.out == ""
