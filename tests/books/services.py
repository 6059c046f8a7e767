"""The bank and the warehouse, as they are seen over a bad network.

At `careful.example` they honour idempotency keys as real ones do: they replay an answer, refuse a
used key with another body, and answer 409 while the first request is under way. At
`careless.example` they ignore keys. A request that has arrived is finished whoever hangs up.
"""

import asyncio
from collections import Counter
from contextvars import Context
from urllib.parse import urlsplit

from latchwork.testing import Response
from tests.books.author import TIMEOUT
from tests.books.ledger import Answer

_BEFORE = ("refuses the connection", "is unavailable", "breaks early", "never hears", "declines")
_AFTER = ("breaks late", "hangs up", "never answers", "is slow", "answers too little")


class Services:
    def __init__(self, ledger, timing, trouble, *, replays_errors):
        self.trouble = trouble  # The share of requests that meet any.
        self.seen = Counter()
        self.has_replayed_error = False
        self.keys = []  # Of the requests that were sent, in order.
        self._ledger, self._timing, self._replays_errors = ledger, timing, replays_errors
        self._stored = {}  # By key: the body, and the answer once there is one.
        self._done = {}  # By key, or by a chunk's first record: the last answer with an effect.
        self._under_way = set()

    async def what_became_of(self, key):
        """The answer that was lost, or None if the call had no effect."""
        while self._under_way:
            await asyncio.wait(self._under_way)
        return self._done.get(key)

    async def serve(self, process, request):
        if process.dead:
            raise asyncio.CancelledError
        self.keys.append(request.idempotency_key)
        is_troubled = self._timing.random() < self.trouble
        trouble = self._timing.choice(_BEFORE + _AFTER + ("declines",) * 3) if is_troubled else None
        self.seen[trouble] += 1
        if trouble == "refuses the connection":
            raise ConnectionRefusedError
        if trouble in ("is unavailable", "breaks early"):
            return Response(503 if trouble == "is unavailable" else 500)
        if trouble == "never hears":
            await asyncio.Event().wait()
        answer = await self._answer(request, trouble)
        if trouble == "hangs up":
            raise ConnectionResetError
        if trouble == "never answers":
            await asyncio.Event().wait()
        if trouble == "answers too little" and "results" in answer.body:
            return Response(200, {"results": answer.body["results"][1:]})
        return Response(500) if trouble == "breaks late" else Response(answer.status, answer.body)

    async def _answer(self, request, trouble):
        key, is_careful = request.idempotency_key, urlsplit(request.url).hostname[:7] == "careful"
        if is_careful and key in self._stored:
            return self._answer_again(request, *self._stored[key])
        if is_careful:
            self._stored[key] = (request.body, None)
        earlier = {*self._under_way}
        # Its own context keeps the task from dying with the process that called.
        work = Context().run(asyncio.create_task, self._work(request, trouble, earlier))
        self._under_way.add(work)
        work.add_done_callback(self._under_way.discard)
        return await asyncio.shield(work)

    def _answer_again(self, request, body, answer):
        if body != request.body:
            self.seen["refuses a changed body"] += 1
            return Answer(422, {"error": "this key was used with another body"})
        self.seen["overlap" if answer is None else "replay"] += 1
        if answer is None:
            return Answer(409, {"error": "a request with this key is under way"})
        self.has_replayed_error |= answer.status == 402
        return answer

    async def _work(self, request, trouble, earlier):
        key, action = request.idempotency_key, request.path[1:]
        await asyncio.sleep(TIMEOUT * 1.5 if trouble == "is slow" else self._timing.latency(0.02))
        if action == "void" and earlier:
            await asyncio.wait(earlier)  # It voids whatever had been asked for by then.
        answer = Answer(402, {"error": "declined for now"})
        if trouble != "declines":
            answer = self._ledger.do(action, request.json)
        if answer.status == 200:
            self._done[key] = answer
            if "records" in request.json:
                self._done[request.json["records"][0]["ref"]] = answer
        if key in self._stored:
            self._stored[key] = (request.body, answer)
            if answer.status != 200 and not self._replays_errors:
                del self._stored[key]
        return answer
