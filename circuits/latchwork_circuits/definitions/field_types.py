"""The kinds of value that fields hold, each with its name in words for a message."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from latchwork_circuits.limits import MAX_DEGREE


@dataclass(frozen=True)
class Expected:
    words: str


ERROR_TYPES = {
    "timeout_error": "timeout_error",
    "authorization_failure": "authorization_failure",
    "execution_failure": "execution_failure",
    "data_error": "data_error",
    "any": "any",
    "Error.TimeOut": "timeout_error",
    "Error.AuthorizationFailure": "authorization_failure",
    "Error.ExecutionFailure": "execution_failure",
    "custom_error": "any",
    "Error.Custom": "any",
}

# Counts and times stay within what a database column and a calendar can hold.
_Count = Annotated[int, Field(ge=0, le=10**15)]
_Positive = Annotated[int, Field(ge=1, le=10**15)]
_Seconds = Annotated[float, Field(gt=0, le=10**10)]
_Name = Annotated[str, Field(min_length=1)]
_Dynamic = Annotated[str, Field(pattern=r"^\$$|^\$[.\[]|^\$\$\.|\{\{")]
_Share = Annotated[str, Field(pattern=r"^(100(\.0+)?|[0-9]{1,2}(\.[0-9]{1,20})?) ?%$")]

Text = Annotated[str, Expected("text")]
Name = Annotated[_Name, Expected("text that is not empty")]
Id = Annotated[_Name | int, Expected("an id, as text")]
Flag = Annotated[bool, Expected("true or false")]
Target = Annotated[str, Expected('the name of a state, or "End"')]
PathText = Annotated[str, Expected('a path such as "$.name"')]
PathOrNull = Annotated[str | None, Expected('a path such as "$.name", or null')]
ConditionText = Annotated[str, Expected('a condition such as "$.total > 0"')]
Count = Annotated[_Count, Expected("a whole number from 0 to 10^15")]
Positive = Annotated[_Positive, Expected("a whole number from 1 to 10^15")]
Timeout = Annotated[_Seconds | None, Expected("seconds (above 0, up to 10^10), or null for none")]
TimeoutOrTemplate = Annotated[
    _Seconds | _Dynamic | None,
    Expected("seconds (above 0, up to 10^10), null for none, or a template"),
]
FlagOrTemplate = Annotated[bool | _Dynamic, Expected("true, false or a template")]
Delay = Annotated[float, Field(ge=0, le=10**10), Expected("a number from 0 to 10^10")]
Duration = Annotated[
    Annotated[float, Field(ge=0)] | Annotated[int, Field(ge=0)] | _Dynamic,
    Expected("seconds (0 or more), or a template"),
]
Degree = Annotated[
    Annotated[int, Field(ge=1, le=MAX_DEGREE)] | _Dynamic,
    Expected(f"a whole number from 1 to {MAX_DEGREE:,}, or a template"),
]
Failures = Annotated[_Count | _Share, Expected('a count, or a share from "0%" to "100%"')]
Codes = Annotated[
    str | int | Annotated[list[str | int], Field(min_length=1, fail_fast=True)],
    Expected("an error code, or a list of them"),
]
Code = Annotated[str | int, Expected("text")]
Pace = Annotated[Literal["waves", "rolling"], Expected('"waves" or "rolling"')]
FileFormat = Annotated[
    Literal["csv", "tsv", "jsonl", "json"], Expected('"csv", "tsv", "jsonl" or "json"')
]
Delimiter = Annotated[
    str, Field(pattern=r'^[^"\r\n]$'), Expected("one character other than a quote or a line end")
]
Entries = Annotated[dict[str, Any] | _Dynamic, Expected("an object, or a template that gives one")]
Schema = Annotated[dict[str, Any] | bool, Expected("a JSON Schema")]
# What these hold is checked piece by piece, so that one bad piece hides no other.
Part = Annotated[dict[str, Any], Expected("an object")]
Parts = Annotated[list[Any], Expected("a list of objects")]
