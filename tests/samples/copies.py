"""Scratch copies of the samples, each with its stand-in on a free loopback port."""

import asyncio
import re
import runpy
import shutil
import socket
import threading
from contextlib import contextmanager

from aiohttp import web

from tests.cli.harness import REPOSITORY, Folder

SAMPLES = REPOSITORY / "samples"


def copy_sample(name, destination):
    leftovers = shutil.ignore_patterns(".latchwork", "out", "__pycache__")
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
                "latchwork.toml", re.sub(r":88\d\d", f":{listener.getsockname()[1]}", settings)
            )
            yield cli
    finally:
        loop.call_soon_threadsafe(loop.stop)
        server.join()
        loop.run_until_complete(runner.cleanup())
        loop.close()
