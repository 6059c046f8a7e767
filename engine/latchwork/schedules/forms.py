"""Each way to write a schedule's times, turned into a timetable and words."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from latchwork.schedules import notation, words
from latchwork.schedules.fields import Times
from latchwork.schedules.timetable import DAY, Once, Recurring, Timetable, Workdays, instants_of

CRON_FIELDS = {
    "minutes": ("minute", "0 to 59"),
    "hours": ("hour", "0 to 23"),
    "days_of_month": ("day-of-month", "1 to 31, or L for the last"),
    "months": ("month", "1 to 12, or jan to dec"),
    "days_of_week": ("day-of-week", "0 (Sunday) to 7, or sun to sat"),
}
CRON_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
NEVER = "No date matches this schedule, so it can never fire."
ANY_TIME = datetime(2000, 1, 1)  # cronsim wants a start, though only its matching is used here.
A_MONDAY = date(1970, 1, 5)


class BadForm(ValueError):
    """Values that are each well written, and together wrong."""

    def __init__(self, key: str | None, message: str) -> None:
        super().__init__(message)
        self.key = key


def single_time(times: Times, zone: ZoneInfo) -> tuple[Timetable, str]:
    assert times.at is not None
    at = times.at.replace(microsecond=0)
    instant = at.timestamp() if at.tzinfo else instants_of(at.replace(tzinfo=zone), fixed=True)[0]
    local = datetime.fromtimestamp(instant, zone)
    clock = words.time_of_day(local.hour * 3600 + local.minute * 60 + local.second)
    return Once(instant), f"Once, on {local:%A} {local.day} {local:%B %Y} at {clock}"


def interval(times: Times, zone: ZoneInfo) -> tuple[Timetable, str]:
    assert times.every is not None
    every, start, end = times.every, times.start % DAY, times.to
    if start == end:
        raise BadForm("to", "It is the same as `from`, and not included, so this can never fire.")
    seconds = tuple(range(start, end if end > start else end + DAY, every))
    days_apart = max(every // DAY, 1)
    timetable = Recurring(
        zone=zone,
        on_day=lambda day: (day - A_MONDAY).days % days_apart == 0,
        seconds=seconds,
        # Past an hour, keeping to the wall clock would drop a tick, or repeat one an hour later.
        fixed=every > 3600 or len(seconds) == 1,
    )
    told = f"Every {words.period(every)}"
    if every >= DAY:
        told += f" at {words.time_of_day(start)}"
    elif (start, end) != (0, DAY) or DAY % every:
        told += f" from {words.time_of_day(start)} until {words.time_of_day(end)}"
    return _narrowed(timetable, told, times)


def cron(times: Times, zone: ZoneInfo) -> tuple[Timetable, str]:
    assert times.cron is not None
    parts = CRON_NICKNAMES.get(times.cron.strip().lower(), times.cron).split()
    if len(parts) != len(CRON_FIELDS):
        raise BadForm(
            "cron",
            "Write five fields (minute, hour, day of month, month, day of week), "
            f"such as '30 2 * * *'. This has {len(parts)}.",
        )
    return _narrowed(*_from_cron(parts, zone, blame=lambda _: "cron"), times)


def field_form(times: Times, zone: ZoneInfo) -> tuple[Timetable, str]:
    # Weekdays stay out of the cron text, where either they or the day of the month would do.
    parts = [times.minutes, times.hours, times.days_of_month, times.months]
    timetable, told = _from_cron([*parts, "*"], zone, blame=lambda key: key)
    weekdays, years = times.days_of_week, times.years
    if weekdays and len(weekdays) < 7:
        timetable = _only(timetable, lambda day: day.weekday() in weekdays)
        joint = "on" if parts[2] == "*" else "if it is"
        told = f"{told.replace(' every day', '')} {joint} {words.weekdays(weekdays)}"
    if years and years != notation.years("*"):
        timetable = _only(timetable, lambda day: day.year in years)
        told += f" in {words.runs(years)}"
    return _narrowed(timetable, told, times)


def _from_cron(
    parts: list[str], zone: ZoneInfo, blame: Callable[[str], str]
) -> tuple[Recurring, str]:
    # One field at a time, since cronsim tells a bad day and 30 February in the same words.
    for place, (key, (name, allowed)) in enumerate(CRON_FIELDS.items()):
        alone = ["*"] * place + [parts[place]] + ["*"] * (len(parts) - place - 1)
        try:
            CronSim(" ".join(alone), ANY_TIME).explain()
        except (CronSimError, ValueError, LookupError):
            raise BadForm(
                blame(key),
                f"{parts[place]!r} is not a {name} field. Write {allowed}, "
                "alone or in lists (1,5), rising ranges (1-5) and steps (*/5).",
            ) from None
    try:
        matcher = CronSim(" ".join(parts), ANY_TIME)
    except CronSimError:
        raise BadForm(blame("days_of_month"), NEVER) from None
    timetable = Recurring(
        zone=zone,
        on_day=lambda day: day.month in matcher.months and matcher.match_day(day),
        seconds=tuple(sorted(h * 3600 + m * 60 for h in matcher.hours for m in matcher.minutes)),
        fixed=not (parts[0].startswith("*") or parts[1].startswith("*")),
    )
    return timetable, matcher.explain()


def _only(timetable: Recurring, test: Callable[[date], bool]) -> Recurring:
    return replace(timetable, on_day=lambda day: timetable.on_day(day) and test(day))


def _narrowed(timetable: Recurring, told: str, times: Times) -> tuple[Timetable, str]:
    workdays = Workdays(
        weekdays=times.days, holidays=frozenset(times.holidays), nth=times.working_day
    )
    timetable = _only(timetable, workdays.include)
    if not timetable.ever_fires():
        raise BadForm(None, NEVER)
    if workdays.nth or workdays.weekdays:
        told = told.replace(" every day", "")
    return timetable, told + words.workdays(workdays)
