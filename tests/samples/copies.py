"""Scratch copies of the samples, each with its stand-in on a free loopback port."""

import asyncio
import re
import runpy
import shutil
import socket
import threading
from contextlib import contextmanager

from aiohttp import web
from aiosmtpd.controller import Controller

from tests.cli.harness import PATIENCE, REPOSITORY, Folder

SAMPLES = REPOSITORY / "samples"


def copy_sample(name, destination):
    leftovers = shutil.ignore_patterns(".latchwork", "out", "uploads", "__pycache__")
    return shutil.copytree(SAMPLES / name, destination, ignore=leftovers)


def stand_in_class(file, name):
    return runpy.run_path(str(SAMPLES / file))[name]


@contextmanager
def sample_with(name, app, tmp_path):
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    listener = socket.create_server(("127.0.0.1", 0))
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener).start())
    server = threading.Thread(target=loop.run_forever)
    server.start()
    try:
        with Folder(copy_sample(name, tmp_path / name)) as cli:
            settings = (cli.path / "latchwork.toml").read_text()
            cli.write(
                "latchwork.toml", re.sub(r":880\d", f":{listener.getsockname()[1]}", settings)
            )
            yield cli
    finally:
        loop.call_soon_threadsafe(loop.stop)
        server.join()
        loop.run_until_complete(runner.cleanup())
        loop.close()


@contextmanager
def payroll_with(bank, tmp_path):
    """Gives the project, finance's mails, and the port that its server is to listen on."""
    inbox = stand_in_class("payroll/mail.py", "Inbox")()
    mail_server = Controller(inbox, "127.0.0.1", _free_port(), ready_timeout=PATIENCE)
    mail_server.start()
    try:
        with sample_with("payroll", bank.app(), tmp_path) as cli:
            port, settings = _free_port(), (cli.path / "latchwork.toml").read_text()
            settings = settings.replace(":8825", f":{mail_server.port}")
            cli.write("latchwork.toml", settings.replace(":8700", f":{port}"))
            yield cli, inbox.mails, port
    finally:
        mail_server.stop()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
