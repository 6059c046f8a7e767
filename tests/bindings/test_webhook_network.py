import ssl

import pytest
import trustme
from aiohttp import web
from cryptography.hazmat.primitives import serialization

from latchwork_bindings.webhooks.proxies import Proxies
from latchwork_circuits.errors import StateError
from tests.bindings.calling import failure, send


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def files(tmp_path, authority, monkeypatch):
    client = authority.issue_cert("payroll.example")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    client.private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    client.cert_chain_pems[0].write_to_path(tmp_path / "client.pem")
    key = serialization.load_pem_private_key(client.private_key_pem.bytes(), None)
    locked = serialization.BestAvailableEncryption(b"sample-password")
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (tmp_path / "locked.key").write_bytes(key.private_bytes(*form, locked))
    monkeypatch.setenv("LATCHWORK_SECRET_KEY", "sample-password")


@pytest.fixture
def serve_tls(serve, authority, files):
    async def start(*answer, clients=ssl.CERT_NONE):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.configure_trust(context)
        context.verify_mode = clients
        return await serve(*answer, tls=context)

    return start


def has_certificate(request):
    return web.json_response(bool(request.transport.get_extra_info("peercert")))


async def test_a_private_ca_is_trusted_for_its_own_webhook_alone(outside_with, serve_tls):
    url = (await serve_tls()).url
    outside = outside_with(webhooks={"w": {"url": url, "ca_file": "ca.pem"}})
    assert await send(outside, webhook_id="w") == {"ok": True}
    error = await failure(send(outside, url=url))
    assert (type(error), "certificate was refused" in error.message) == (StateError, True)


@pytest.mark.parametrize(
    "settings",
    [
        {"client_cert": "both.pem"},
        {
            "client_cert": "client.pem",
            "client_key": "locked.key",
            "client_key_password": "{{ secret('KEY') }}",
        },
    ],
)
async def test_a_client_certificate_is_shown(outside_with, serve_tls, settings):
    url = (await serve_tls(has_certificate, clients=ssl.CERT_REQUIRED)).url
    outside = outside_with(webhooks={"w": {"url": url, "ca_file": "ca.pem", **settings}})
    assert await send(outside, webhook_id="w") is True


async def test_certificates_do_not_follow_a_redirect_to_another_host(outside_with, serve_tls):
    other = await serve_tls(clients=ssl.CERT_OPTIONAL)
    first = await serve_tls(lambda _: web.Response(status=307, headers={"Location": other.url}))
    named = {"url": first.url, "ca_file": "ca.pem", "client_cert": "both.pem"}
    error = await failure(send(outside_with(webhooks={"w": named}), webhook_id="w"))
    assert (error.code, other.requests) == ("CONNECTION_FAILED", [])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ca_file": "gone.pem"}, "webhooks.w.ca_file) cannot be used. No such file"),
        ({"ca_file": "locked.key"}, "certificates as PEM"),
        ({"client_cert": "client.pem", "client_key": "locked.key"}, "client_key_password"),
    ],
)
async def test_a_file_that_cannot_be_used_is_named(outside_with, serve_tls, settings, cause):
    named = {"url": (await serve_tls()).url, **settings}
    error = await failure(send(outside_with(webhooks={"w": named}), webhook_id="w"))
    assert (type(error), error.code, cause in error.message) == (
        StateError,
        "BAD_CERTIFICATE",
        True,
    )


async def test_a_reply_may_have_many_headers(outside_with, serve):
    headers = {f"X-{number}": "1" for number in range(150)}
    server = await serve(lambda _: web.json_response(1, headers=headers))
    assert await send(outside_with(), url=server.url) == 1


@pytest.mark.parametrize(
    ("host", "is_direct"),
    [
        ("192.0.2.7:8080", True),
        ("198.51.100.7", False),
        ("[2001:db8::1]", True),
        ("api.inside.invalid", True),
        ("outside.invalid", False),
    ],
)
def test_no_proxy_takes_ranges_and_names(monkeypatch, host, is_direct):
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", ".inside.invalid, 192.0.2.0/24,2001:db8::/32")
    expected = None if is_direct else "http://proxy.invalid:3128"
    assert Proxies().proxy_for(f"https://{host}/") == expected
