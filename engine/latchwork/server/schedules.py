"""Routes for schedules and their past ticks."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from latchwork.errors import NotFound
from latchwork.schedules import ticks
from latchwork.schedules.timetable import utc_text
from latchwork.server import shapes
from latchwork.server.bodies import NumberedPage, Upcoming
from latchwork.server.replies import page_reply, reply, told
from latchwork.server.service import Serving
from latchwork_circuits.suggestions import did_you_mean

router = APIRouter(prefix="/api/schedules", tags=["schedules"])


@router.get("", response_model=shapes.Schedules)
async def list_schedules(query: Annotated[Upcoming, Query()], service: Serving) -> Response:
    schedules, now = list(service.edits.schedules.values()), service.engine.clock.now()
    latest = await service.engine.journal.read(
        lambda session: [ticks.history(session, each.name, limit=1) for each in schedules]
    )
    listed = [
        {
            "name": schedule.name,
            "circuit_id": schedule.circuit_id,
            "description": schedule.description,
            "timezone": schedule.zone.key,
            "on_file": schedule.on_file,
            "enabled": schedule.enabled,
            "overlap": schedule.overlap,
            "missed": schedule.missed,
            "next_times": list(map(utc_text, schedule.coming(now, query.next))),
            "last_tick": last[0].to_json() if last else None,
        }
        for schedule, last in zip(schedules, latest, strict=True)
    ]
    return reply({"schedules": listed, "problems": told(service.edits.settings_problems)})


@router.get("/{name}/ticks", response_model=shapes.Ticks)
async def list_ticks(
    name: str, query: Annotated[NumberedPage, Query()], service: Serving
) -> Response:
    """What each tick started, or why not, newest first."""
    found = await service.engine.journal.read(
        lambda session: ticks.history(session, name, before=query.cursor, limit=query.limit + 1)
    )
    if not found and query.cursor is None and name not in service.edits.schedules:
        raise NotFound(
            f"There is no schedule {name!r}.{did_you_mean(name, service.edits.schedules)}"
        )
    return page_reply("ticks", found, query.limit, lambda tick: tick.number)
