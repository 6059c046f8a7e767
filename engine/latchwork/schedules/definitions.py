"""The `[schedules.*]` tables of latchwork.toml, checked and compiled."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import PurePath
from typing import Any
from zoneinfo import ZoneInfo

from latchwork.plurals import counted
from latchwork.schedules import fields, forms, words
from latchwork.schedules.timetable import DAY, Timetable
from latchwork_bindings.settings import FILE_NAME, Settings
from latchwork_circuits.errors import DataError, Problem, Refused
from latchwork_circuits.model import Json, Template
from latchwork_circuits.suggestions import did_you_mean
from latchwork_circuits.templates import FixedScope, compile_template
from latchwork_circuits.values import decode, from_python

Readers = Mapping[str, Callable[[Any], Any]]

FIELD_FORM = ("minutes", "hours", "days_of_week", "days_of_month", "months", "years")
NARROWING = ("days", "working_day", "holidays")
# By the key that chooses a form: the other keys that go with it.
FORMS = {
    "every": ("from", "to", *NARROWING, "retry"),
    "cron": (*NARROWING, "retry"),
    "at": ("retry",),
    "on_file": ("settle",),
    **dict.fromkeys(FIELD_FORM, (*FIELD_FORM, *NARROWING, "retry")),
}
TIMETABLES = {"every": forms.interval, "cron": forms.cron, "at": forms.single_time}
FOR_ANY_FORM = ("circuit", "timezone", "input", "enabled", "overlap", "missed")
TIME_READERS: Readers = {
    "every": fields.interval,
    "from": fields.time_of_day,
    "to": fields.time_of_day,
    "cron": fields.text,
    "at": fields.date_and_time,
    "minutes": fields.terms,
    "hours": fields.terms,
    "days_of_month": fields.terms,
    "months": fields.terms,
    "days_of_week": fields.numbered_weekdays,
    "years": fields.years,
    "days": fields.weekdays,
    "working_day": fields.working_day,
    "holidays": fields.dates,
}
# Next year's holidays can be added during an outage without losing the ticks that it missed.
TIMING = TIME_READERS.keys() - {"holidays"} | {"on_file"}


@dataclass(frozen=True, slots=True)
class RetryRule:
    max: int = 3
    within: int = 7 * DAY
    then: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Schedule:
    name: str
    circuit_id: str
    description: str
    zone: ZoneInfo
    timetable: Timetable | None  # None for `on_file`.
    timing: str  # Changes when its times do, and only then.
    on_file: str | None
    settle: int
    retry: RetryRule | None
    enabled: bool
    overlap: str
    missed: str
    template: Template | None
    context: Mapping[str, Json]
    table: Mapping[str, Any]  # As written, to tell whether an edit touched it.

    def times_after(self, moment: float) -> Iterator[float]:
        return self.timetable.after(moment) if self.timetable else iter(())

    def coming(self, moment: float, count: int) -> list[float]:
        return list(islice(self.times_after(moment), count)) if self.enabled else []

    def local(self, moment: float) -> str:
        return datetime.fromtimestamp(moment, self.zone).isoformat(timespec="seconds")

    def input(self, moment: float, file: str | None = None) -> Json:
        """What the tick at `moment` gives its execution. Raises DataError."""
        given = {} if file is None else {"file": file}
        if self.template is None:
            return given
        tick = {"name": self.name, "time": self.local(moment)}
        made = self.template(given, FixedScope({**self.context, "schedule": tick}))
        return given | made if isinstance(made, dict) else made


def problems(settings: Settings, circuit_ids: Collection[str]) -> list[Problem]:
    return read_schedules(settings, circuit_ids)[1]


def read_schedules(
    settings: Settings, circuit_ids: Collection[str]
) -> tuple[dict[str, Schedule], list[Problem]]:
    """The good schedules, and all that is wrong with the others."""
    schedules, found = {}, []
    for name, table in settings.schedules.items():
        try:
            schedules[name] = _Reading(name, circuit_ids).schedule(table, settings.context)
        except Refused as refusal:
            found += refusal.problems
    return schedules, found


class _Reading:
    """One schedule being read, and the problems so far."""

    def __init__(self, name: str, circuit_ids: Collection[str]) -> None:
        self.name = name
        self.circuit_ids = circuit_ids
        self.problems: list[Problem] = []

    def schedule(self, table: Mapping[str, Any], context: Mapping[str, Json]) -> Schedule:
        if not self.name.isprintable() or not self.name or "/" in self.name:
            self._refuse(None, "A schedule's name is printable text with no '/'.")
        values = self._values(table, self._readers())
        form = self._form(table)
        zone = values.get("timezone") or self._local_zone(table)
        timetable, told = None, f"For each new file that matches {values.get('on_file')}"
        # A problem elsewhere in the table does not hide one in its times.
        if form and form != "on_file" and table.keys() & TIME_READERS.keys() <= values.keys():
            try:
                timetable, told = TIMETABLES.get(form, forms.field_form)(values, zone)
            except forms.BadForm as error:
                self._refuse(error.key, str(error))
            told += f" ({zone.key})"
        if self.problems:
            raise Refused(self.problems)
        retry = values.get("retry")
        timing = [zone.key, *(f"{key}={table[key]}" for key in sorted(table.keys() & TIMING))]
        schedule = Schedule(
            name=self.name,
            circuit_id=values["circuit"],
            description=told + (_retry_words(retry) if retry else ""),
            zone=zone,
            timetable=timetable,
            timing=" ".join(timing),
            on_file=values.get("on_file"),
            settle=values.get("settle", 5),
            retry=retry,
            enabled=values.get("enabled", True),
            overlap=values.get("overlap", "skip"),
            missed=values.get("missed", "last"),
            template=values.get("input"),
            context=context,
            table=table,
        )
        try:
            schedule.input(datetime.now(UTC).timestamp(), schedule.on_file)
        except DataError as error:
            # What is made of a file's name can only be judged with a real one.
            if not schedule.on_file or "$$" in error.message:
                self._refuse("input", error.message)
                raise Refused(self.problems) from None
        return schedule

    def _readers(self) -> Readers:
        return {
            "circuit": self._circuit,
            "timezone": fields.zone,
            "input": _template,
            "enabled": fields.switch,
            "overlap": fields.one_of("skip", "queue", "allow"),
            "missed": fields.one_of("last", "all", "none"),
            "retry": self._retry,
            "on_file": _file_pattern,
            "settle": fields.duration,
            **TIME_READERS,
        }

    def _values(self, table: Mapping[str, Any], readers: Readers, at: str = "") -> dict[str, Any]:
        values = {}
        for key, value in table.items():
            if key not in readers:
                self._refuse(at + key, f"There is no such key.{did_you_mean(key, list(readers))}")
                continue
            try:
                values[key] = readers[key](value)
            except (ValueError, DataError) as error:
                self._refuse(at + key, str(error))
        return values

    def _form(self, table: Mapping[str, Any]) -> str | None:
        if "circuit" not in table:
            self._refuse("circuit", "Name the circuit that it runs.")
        if "retry" in table and "input" in table:
            self._refuse("input", "A retry keeps its execution's input, so leave this out.")
        form = next((key for key in FORMS if key in table), None)
        if form is None:
            self._refuse(
                None,
                "Say when it fires: `every`, `cron`, `at`, `on_file`, or `minutes` and `hours`.",
            )
            return None
        for key in table:
            if key in self._readers() and key not in (form, *FORMS[form], *FOR_ANY_FORM):
                self._refuse(key, f"It does not go with `{form}`. Leave out one of the two.")
        return form

    def _local_zone(self, table: Mapping[str, Any]) -> ZoneInfo:
        from tzlocal import get_localzone_name

        if "timezone" not in table:
            try:
                return ZoneInfo(get_localzone_name() or "UTC")
            except (KeyError, ValueError, OSError):
                self._refuse("timezone", "This machine's time zone has no known name, so give one.")
        return ZoneInfo("UTC")

    def _circuit(self, value: object) -> str:
        circuit_id = fields.text(value)
        if circuit_id not in self.circuit_ids:
            guess = did_you_mean(circuit_id, list(self.circuit_ids))
            raise ValueError(f"There is no circuit {circuit_id!r}.{guess}")
        return circuit_id

    def _retry(self, value: object) -> RetryRule:
        if not isinstance(value, dict):
            raise ValueError("Write a table, such as { max = 5, within = '7d' }.")
        readers: Readers = {"max": fields.count, "within": fields.duration, "then": self._circuit}
        return RetryRule(**self._values(value, readers, "retry."))

    def _refuse(self, key: str | None, message: str) -> None:
        name = self.name if self.name.isprintable() else repr(self.name)
        field = ".".join(filter(None, ("schedules", name, key)))
        self.problems.append(Problem(message, file=FILE_NAME, field=field))


def _template(value: object) -> Template:
    return compile_template(decode(from_python(value)))


def _file_pattern(value: object) -> str:
    pattern = fields.text(value)
    parts = PurePath(pattern).parts
    if not parts or "\0" in pattern or pattern.endswith("/") or parts[-1] == "..":
        raise ValueError("Write a pattern for files, such as 'inbox/*.csv'.")
    return pattern


def _retry_words(retry: RetryRule) -> str:
    then = f", then runs {retry.then}" if retry.then else ""
    return (
        f": retries each execution that failed in the last {words.period(retry.within)}, "
        f"up to {counted(retry.max, 'time')}{then}"
    )
