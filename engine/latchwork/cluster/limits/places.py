"""A `concurrency` that all processes share. Each has a row that says how many places it holds."""

import asyncio
from collections import OrderedDict
from functools import partial

from latchwork.cluster import notices
from latchwork.cluster.membership import Membership
from latchwork.cluster.step_loop import StepLoop
from latchwork.journal.database import Session
from latchwork_bindings.limits import Leave, threads_stuck

_ASK_AGAIN = 0.5
_FORGOTTEN_AFTER = 4 * _ASK_AGAIN  # A process that stops asking loses its turn.


class Places:
    """First come, first served. All who wait in this process share one request."""

    def __init__(self, member: Membership, target: str, concurrency: int) -> None:
        self._member = member
        self._target = target
        self._concurrency = concurrency
        self._held = self._stuck = 0
        self.line: OrderedDict[asyncio.Future[None], None] = OrderedDict()
        self.requests = StepLoop(self._ask, member.clock)

    async def take(self) -> Leave:
        turn = asyncio.get_running_loop().create_future()
        self.line[turn] = None
        self.requests.kick()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and turn.exception() is None:
                self._give_back()
            self.line.pop(turn, None)
            raise
        return self._give_back

    def note_stuck(self, count: int) -> None:
        self._stuck = count
        self.requests.kick()

    def _give_back(self) -> None:
        self._held -= 1
        self.requests.kick()

    async def _ask(self) -> float | None:
        request = partial(self._request, self._held, self._stuck, len(self.line))
        granted, all_are_stuck = await self._member.journal.write(request)
        while self.line and (granted or all_are_stuck):
            turn, _ = self.line.popitem(last=False)
            if turn.cancelled():
                continue
            if granted:
                granted, self._held = granted - 1, self._held + 1
                turn.set_result(None)
            else:
                turn.set_exception(threads_stuck(self._target, self._concurrency))
        if granted:
            self.requests.kick()  # To give back the places that nobody took.
        return _ASK_AGAIN if self.line else None

    def _request(self, held: int, stuck: int, wanted: int, session: Session) -> tuple[int, bool]:
        """One place is left for each process that has waited longer than this one."""
        member, target = self._member, self._target
        member.enrol(session)
        session.lock(f"gate {target}")
        now = member.shared_time(session)
        sql = "SELECT owner, held, stuck, waiting_since, asked_at FROM places WHERE target = ?"
        since, free, all_stuck, rivals = now, self._concurrency - held, stuck, {}
        for owner, its_held, its_stuck, its_since, asked_at in session.rows(sql, [target]):
            if owner == member.owner:
                since = its_since or now
                continue
            free, all_stuck = free - its_held, all_stuck + its_stuck
            if its_since and asked_at > now - _FORGOTTEN_AFTER:
                rivals[owner] = its_since
        granted = max(0, min(wanted, free - sum(other < since for other in rivals.values())))
        waiting_since = None if granted == wanted else now if granted else since
        session.insert(
            "places (target, owner, held, stuck, waiting_since, asked_at)",
            [(target, member.owner, held + granted, stuck, waiting_since, now)],
            """ON CONFLICT (target, owner) DO UPDATE SET held = excluded.held,
               stuck = excluded.stuck, waiting_since = excluded.waiting_since,
               asked_at = excluded.asked_at""",
        )
        longest_first = sorted(rivals, key=rivals.__getitem__)
        notices.tell(session, notices.PLACES, longest_first[: max(0, free - granted)])
        return granted, wanted > 0 and all_stuck >= self._concurrency
