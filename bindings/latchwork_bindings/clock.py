"""Time, behind a seam so that tests can jump over it."""

import asyncio
import time

# The event loop's clock stands still while a machine sleeps, so long waits look again this often.
LONGEST_SLEEP = 60.0


class Clock:
    """The real clock. Waits, retry delays, rates and schedules follow it; call timeouts do not."""

    # How much real work (calls, commits, reads) is under way. Whoever starts some adds one until
    # it ends, because a test clock may jump only while there is none.
    busy = 0

    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    async def sleep_until(self, moment: float) -> None:
        while (left := moment - self.now()) > 0:
            await asyncio.sleep(min(left, LONGEST_SLEEP))
