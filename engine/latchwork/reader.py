"""The half of the engine that only reads the journal."""

from functools import partial

from latchwork.errors import NotFound, Refused
from latchwork.journal import executions, history, item_views, views
from latchwork.journal.database import Session
from latchwork.journal.journal import Journal
from latchwork.listing import Listing
from latchwork.machine import addresses
from latchwork.records import BatchProgress, Execution, Item, LogEntry
from latchwork.statuses import ITEM_STATUSES, STATUSES
from latchwork_circuits.model import Json


class Reader:
    @property
    def journal(self) -> Journal:
        raise NotImplementedError

    async def get(self, execution_id: str, *, data: bool = True) -> Execution:
        """With `data=False`, its input and output are left out."""
        return await self.journal.read(
            partial(views.execution, execution_id=execution_id, data=data)
        )

    async def executions(
        self,
        *,
        circuit: str | None = None,
        status: str | None = None,
        parent: str | None = None,
        before: str | None = None,
        limit: int | None = None,
        data: bool = True,
    ) -> list[Execution]:
        """Newest first. `parent` gives its background batches, and `before` pages by id."""
        _check_status(status, STATUSES)
        equal = {"circuit_id": circuit, "status": status, "parent_id": parent}
        return await self.journal.read(lambda it: views.listing(it, equal, before, limit, data))

    def items(
        self,
        execution_id: str,
        *,
        status: str | None = None,
        key: str | None = None,
        key_prefix: str | None = None,
        batch: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Listing[Item]:
        """Every batch item at any depth, in input order. `key` also takes an item's id."""
        _check_status(status, ITEM_STATUSES)
        wanted = item_views.ItemFilter(status, None if key is None else str(key), key_prefix, batch)
        start = addresses.ROOT if after is None else addresses.from_id(after)
        if start is None:
            raise Refused(f"{str(after)[:200]!r} is not the id of an item.")

        def page(session: Session, cursor: str, most: int) -> tuple[list[Item], str | None]:
            row = executions.get(session, execution_id)
            return item_views.items(session, row, wanted, cursor, most)

        return Listing(
            lambda at, most: self.journal.read(lambda it: page(it, at, most)), start, limit
        )

    def logs(
        self,
        execution_id: str,
        *,
        item: str | None = None,
        after: int | None = None,
        limit: int | None = None,
        frames: str | None = None,
        data: bool = True,
    ) -> Listing[LogEntry]:
        """Its history. `frames="main"` leaves out what happened inside batch items."""

        def page(session: Session, cursor: int, most: int) -> tuple[list[LogEntry], int | None]:
            row = executions.get(session, execution_id)
            under = None if item is None else item_views.named(session, row, item)
            if item is not None and not under:
                raise NotFound(
                    f"The execution {row.id} has no item with the key or id {item[:200]!r}."
                )
            wanted = history.Selection(under, frames == "main", data)
            return history.page(
                session, row.id, views.packer_for(session, row), wanted, cursor, most
            )

        return Listing(
            lambda at, most: self.journal.read(lambda it: page(it, at, most)), after or 0, limit
        )

    async def batches(
        self,
        execution_id: str,
        *,
        running: bool = False,
        frames: str | None = None,
        limit: int | None = 100,
    ) -> list[BatchProgress]:
        """Each visit to a batch state. `frames="main"` leaves out those inside items."""

        def read(session: Session) -> list[BatchProgress]:
            row = executions.get(session, execution_id)
            main_only = frames == "main"
            return item_views.batches(
                session, row, running=running, main_only=main_only, limit=limit
            )

        return await self.journal.read(read)

    async def definitions(self, execution_id: str) -> dict[str, Json]:
        """The circuits that it runs, by id, as they were when it began."""
        return await self.journal.read(partial(views.definitions, execution_id=execution_id))

    async def tally(self) -> dict[tuple[str, str], int]:
        """How many executions there are, by circuit and status."""
        return await self.journal.read(views.tally)


def _check_status(status: str | None, allowed: tuple[str, ...]) -> None:
    if status is not None and status not in allowed:
        raise Refused(f"{status[:200]!r} is not a status. Use one of: {', '.join(allowed)}.")
