"""Answers {"n": n} with n + 1 on a free loopback port, and prints its URL once it listens."""

import asyncio
import json
import sys

from aiohttp import web

from benchmarks.jobs import DEGREE


async def add_one(request: web.BaseRequest) -> web.Response:
    n = json.loads(await request.read())["n"]
    return web.Response(body=b"%d" % (n + 1), content_type="application/json")


async def serve() -> None:
    server = web.Server(add_one, access_log=None)
    loop = asyncio.get_running_loop()
    async with await loop.create_server(server, "127.0.0.1", 0, backlog=4 * DEGREE) as listener:
        print(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/", flush=True)
        await asyncio.to_thread(sys.stdin.read)  # So it ends with the harness, however that ends.


if __name__ == "__main__":
    asyncio.run(serve())
