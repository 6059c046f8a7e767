"""A project's settings, from `latchwork.toml`."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from latchwork_bindings.limits import UNLIMITED, Limit
from latchwork_bindings.setting_checks import (
    FUNCTION_KEYS,
    REQUEST_KEYS,
    SECTIONS,
    WEBHOOK_KEYS,
    Findings,
)
from latchwork_circuits.errors import DataError, Problem, Refused
from latchwork_circuits.model import Json
from latchwork_circuits.suggestions import did_you_mean
from latchwork_circuits.values import read_fraction

FILE_NAME = "latchwork.toml"


@dataclass(frozen=True, slots=True)
class WebhookSettings:
    request: Mapping[str, Json]  # The same fields as a webhook state's, checked but not compiled.
    limit: Limit = UNLIMITED
    auth: str | None = None


@dataclass(frozen=True, slots=True)
class FunctionSettings:
    limit: Limit = UNLIMITED
    queue: str | None = None


@dataclass(frozen=True, slots=True)
class Settings:
    data_dirs: tuple[str, ...] = ()  # As written: a relative one starts at the project's folder.
    webhooks: Mapping[str, WebhookSettings] = field(default_factory=dict)
    functions: Mapping[str, FunctionSettings] = field(default_factory=dict)
    context: dict[str, Json] = field(default_factory=dict)
    schedules: dict[str, dict[str, Any]] = field(default_factory=dict)  # Not checked here.
    file: str | None = None

    def problems(self, function_ids: Collection[str]) -> list[Problem]:
        """Where the settings name a function that does not exist."""
        named = [(f"functions.{name}", name) for name in self.functions]
        named += [
            (f"webhooks.{name}.auth", it.auth) for name, it in self.webhooks.items() if it.auth
        ]
        return [
            Problem(
                f"There is no function {name!r}."
                + (did_you_mean(name, function_ids) or " Define it with @function."),
                self.file,
                field=place,
            )
            for place, name in named
            if name not in function_ids
        ]


def load_settings(project_dir: Path) -> Settings:
    try:
        text = (project_dir / FILE_NAME).read_text(encoding="utf-8-sig")
        return settings_from(tomllib.loads(text, parse_float=_exact), FILE_NAME)
    except (FileNotFoundError, NotADirectoryError):
        return Settings()
    except OSError as error:
        message = f"It cannot be read: {error.strerror}."
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = f"Line {line} is not UTF-8 text. Save the file as UTF-8."
    except (ValueError, DataError) as error:
        message = f"It is not valid TOML: {error}.{_likely_fix(error, text)}"
    except RecursionError:
        message = "It is nested too deeply."
    raise Refused([Problem(message, FILE_NAME)])


def _exact(text: str) -> float | Decimal:
    return float(text) if text.endswith(("inf", "nan")) else read_fraction(text.replace("_", ""))


def _likely_fix(error: Exception, text: str) -> str:
    _, _, place = str(error).rpartition("(at line ")
    if not place[:1].isdigit():
        return ""
    line = text.split("\n")[int(place.partition(",")[0]) - 1]
    if any(quote in line for quote in "“”‘’"):
        return " Use straight quotes."
    if any(space in line for space in "\u00a0\u200b\ufeff"):
        return " That line holds an invisible character, such as a no-break space."
    if "\\" in line:
        return " Put text with backslashes in 'single quotes'."
    if "True" in line or "False" in line:
        return " Write true and false in lower case."
    return " Text needs quotes." if "=" in line and not {'"', "'"} & set(line) else ""


def settings_from(document: Mapping[str, Any], file: str | None = None) -> Settings:
    """Raises Refused, with every problem."""
    found = Findings(file)
    sections = found.table("", document, SECTIONS)
    webhooks = {}
    for name, table in sections.get("webhooks", {}).items():
        given = found.table(f"webhooks.{name}", table, WEBHOOK_KEYS)
        if isinstance(table, Mapping) and "url" not in table:
            found.add(f"webhooks.{name}", 'It needs a url, such as url = "https://api.example/v1".')
        request = {key: value for key, value in given.items() if key in REQUEST_KEYS}
        webhooks[name] = WebhookSettings(request, _limit(given), given.get("auth"))
    functions = {}
    for name, table in sections.get("functions", {}).items():
        given = found.table(f"functions.{name}", table, FUNCTION_KEYS)
        functions[name] = FunctionSettings(_limit(given), given.get("queue"))
    schedules = {
        name: found.table(f"schedules.{name}", table, None)
        for name, table in sections.get("schedules", {}).items()
    }
    context = found.context(sections.get("context", {}))
    if found.problems:
        raise Refused(found.problems)
    return Settings(sections.get("data_dirs", ()), webhooks, functions, context, schedules, file)


def _limit(given: Mapping[str, Any]) -> Limit:
    return Limit(given.get("rate"), given.get("concurrency"))
