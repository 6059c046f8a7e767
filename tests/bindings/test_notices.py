"""Notices, against a real SMTP server and a real HTTP server on loopback."""

import asyncio
import email
import email.policy
import json
import logging
import socket

import pytest
import requests
from aiohttp import web
from aiosmtpd.smtp import SMTP, AuthResult

from latchwork_bindings.calls import OutcomeLost
from latchwork_bindings.notices import notice as notices
from latchwork_circuits.errors import StateError
from latchwork_circuits.model import Notify
from latchwork_circuits.values import decode, encode
from tests.bindings.calling import Attempt, failure

pytestmark = [
    pytest.mark.filterwarnings("ignore:'imghdr' is deprecated"),  # Apprise imports it.
    pytest.mark.filterwarnings("ignore:Session.login_data"),  # aiosmtpd sets it.
    pytest.mark.timeout(60),
]

PASSWORD = "p@ss/w:rd?#&= %41"


class MailServer:
    """It acts by the recipient's name: it refuses `gone`, hangs up on `cut`, and holds `slow`."""

    def __init__(self):
        self.mails = []
        self.may_answer = asyncio.Event()

    def url(self, to="finance"):
        recipients = ",".join(f"{name}@example.com" for name in to.split())
        login = "clerk:{{ secret('MAIL') }}"
        return f"mailto://{login}@127.0.0.1:{self.port}?from=pay@example.com&to={recipients}"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone"):
            return "550 no such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        if envelope.rcpt_tos[0].startswith("cut"):
            server.transport.abort()
        if envelope.rcpt_tos[0].startswith("slow"):
            await self.may_answer.wait()
        return "250 OK"


@pytest.fixture
async def mail(monkeypatch):
    monkeypatch.setenv("LATCHWORK_SECRET_MAIL", PASSWORD)
    handler = MailServer()

    def log_in(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == PASSWORD.encode(), handled=False)

    def session():
        return SMTP(handler, hostname="mail", authenticator=log_in, auth_require_tls=False)

    async with await asyncio.get_running_loop().create_server(session, "127.0.0.1") as server:
        handler.port = server.sockets[0].getsockname()[1]
        yield handler


@pytest.fixture
def channel(outside_with):
    def build(url, **limits):
        outside = outside_with(channels={"finance": {"url": url, **limits}})

        async def notify(title="Payroll", body="Done", attach=(), timeout=60, key="key-1"):
            state = Notify(name="Tell", channel="finance", timeout=timeout)
            payload = encode({"title": title, "body": body, "attach": attach})
            return decode(await outside.call(state, Attempt(payload, key)))

        return notify

    return build


async def test_a_mail_arrives_with_its_text_as_text_and_its_files(mail, channel, tmp_path):
    (tmp_path / "März?name=x.csv").write_bytes(b"id,net\r\n\xff")
    (tmp_path / "empty.txt").write_bytes(b"")
    title, body = "Löhne\r\nBcc: thief@example.com", "<b>Ada</b> & C:\\new :smile:"
    result = await channel(mail.url())(title, body, ["März?name=x.csv", "empty.txt"])
    assert result == {"channel": "finance", "sent": True}
    [message] = mail.mails
    assert (message["Subject"], message["Bcc"]) == ("Löhne Bcc: thief@example.com", None)
    assert message.get_body(["plain"]).get_content().strip() == body
    html = message.get_body(["html"])
    assert html is None or "<b>" not in html.get_content()
    files = {it.get_filename(): it.get_payload(decode=True) for it in message.iter_attachments()}
    assert files == {"März?name=x.csv": b"id,net\r\n\xff", "empty.txt": b""}


async def test_a_title_alone_is_a_notice_and_nothing_at_all_is_not(mail, channel):
    await channel(mail.url())("Paid", "")
    assert (await failure(channel(mail.url())("", " "))).code == "BAD_NOTICE"
    assert [message["Subject"] for message in mail.mails] == ["Paid"]


@pytest.mark.parametrize(
    ("to", "fate", "arrived"),
    [("gone", StateError, 0), ("cut", OutcomeLost, 1), ("finance gone", OutcomeLost, 1)],
)
async def test_a_mail_has_failed_only_if_nobody_can_have_it(mail, channel, to, fate, arrived):
    error = await failure(channel(mail.url(to))())
    assert (type(error), len(mail.mails)) == (fate, arrived)


async def test_a_wrong_password_and_a_closed_port_sent_nothing(mail, channel, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("LATCHWORK_SECRET_MAIL", "not-the-password")
    errors = [await failure(channel(mail.url())())]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        mail.port = closed.getsockname()[1]
        errors.append(await failure(channel(mail.url())()))
        errors.append(await failure(channel(f"json://127.0.0.1:{mail.port}/T0KEN")()))
    assert {(type(error), error.code) for error in errors} == {(StateError, "NOT_SENT")}
    assert "535" in errors[0].message
    assert all("refused" in error.message for error in errors[1:])
    told = str([error.message for error in errors])
    assert not any(secret in told for secret in ("not-the-password", "T0KEN"))
    assert not [record for record in caplog.records if record.name == "apprise"]


async def test_a_mail_that_is_accepted_late_is_not_sent_again(mail, channel):
    notify = channel(mail.url("slow"))
    first = asyncio.create_task(notify())
    while not (mail.mails or first.done()):
        await asyncio.sleep(0.01)
    first.cancel()
    await asyncio.wait([first])
    mail.may_answer.set()
    assert ((await notify())["sent"], len(mail.mails)) == (True, 1)


async def test_a_channels_concurrency_holds(mail, channel):
    notify = channel(mail.url("slow"), concurrency=1)
    both = asyncio.gather(notify(key="a"), notify(key="b"))
    while not (mail.mails or both.done()):
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.1)
    assert len(mail.mails) == 1
    mail.may_answer.set()
    await both
    assert len(mail.mails) == 2


@pytest.mark.parametrize(
    ("status", "fate"), [(403, StateError), (503, StateError), (500, OutcomeLost)]
)
async def test_an_http_services_status_tells_the_fate(serve, channel, monkeypatch, status, fate):
    server = await serve(lambda request: web.Response(status=status))
    monkeypatch.setenv("LATCHWORK_SECRET_URL", f"json://127.0.0.1:{server.port}/T0KEN")
    error = await failure(channel("{{ secret('URL') }}")())
    assert (type(error), [request.target for request in server.requests]) == (fate, ["/T0KEN"])
    assert str(status) in error.message


@pytest.mark.parametrize(
    ("url", "text"),
    [
        ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", "<!channel>"),
        (f"discord://{'1' * 18}/{'a' * 64}", "@everyone"),
        (f"discord://{'1' * 18}/{'a' * 64}", "<@&123>"),
    ],
)
async def test_text_alerts_nobody_in_a_chat(channel, monkeypatch, url, text):
    posted = []

    def answer_in_place_of_the_network(adapter, request, **options):
        posted.append(str(json.loads(request.body)))
        response = requests.Response()
        response.status_code, response._content, response.request = 200, b"ok", request
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", answer_in_place_of_the_network)
    await channel(url)(f"To {text}", f"Dear {text}")
    assert "Dear" in posted[0]
    assert text not in posted[0]


async def test_only_what_a_source_could_read_is_attached(mail, channel, tmp_path, monkeypatch):
    monkeypatch.setattr(notices, "MOST_ATTACHED_BYTES", 10)
    (tmp_path / ".env").write_text("TOKEN=1")
    (tmp_path / "six.txt").write_text("123456")
    (tmp_path / "link.txt").symlink_to(tmp_path / ".env")
    notify = channel(mail.url())
    for path in (".env", "link.txt", "../beside.txt"):
        assert (await failure(notify(attach=[path]))).code == "SOURCE_FORBIDDEN"
    for paths in (["missing.txt"], ["."], ["six.txt"] * 2, [f"http://127.0.0.1:{mail.port}/"]):
        assert (await failure(notify(attach=paths))).code == "BAD_NOTICE"
    assert mail.mails == []


async def test_a_bad_channel_is_named_without_its_url(channel, tmp_path):
    error = await failure(channel("nosuch://user:hunter2hunter2@127.0.0.1")())
    assert (error.code, "hunter2" in error.message) == ("BAD_CHANNEL", False)
    assert (await failure(channel("{{ secret('UNSET') }}")())).code == "SECRET_MISSING"
