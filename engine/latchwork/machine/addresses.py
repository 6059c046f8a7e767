"""Where a frame stands in its execution.

An address is a row of numbers: a visit to a state adds its lap and rank, and a batch or parallel
adds a child's index. Each number follows a letter that gives its length, so addresses sort as text
into the order in which the work was laid out, and a frame's descendants directly follow it.
"""

import re
from collections.abc import Iterator

ROOT = ""
# Well inside what a PostgreSQL index accepts, and far beyond 100 nested circuits.
LONGEST = 2400
_NUMBER = re.compile(r"\d+")
_DOTTED = re.compile(r"[0-9]{1,18}(\.[0-9]{1,18})*")


def below(address: str, number: int) -> str:
    digits = str(number)
    return f"{address}{chr(96 + len(digits))}{digits}"


def past(address: str) -> str:
    """Sorts after the address and all its descendants, and before whatever comes next."""
    return address + "z"


def above(address: str) -> str:
    return address.rstrip("0123456789")[:-1]


def lineage(address: str) -> Iterator[str]:
    """The address, and each shorter one down to the root."""
    while address:
        yield address
        address = above(address)
    yield ROOT


def last_number(address: str) -> int:
    return int(address[len(above(address)) + 1 :])


def to_id(address: str) -> str:
    """The form that people see, such as `0.2.17`."""
    return ".".join(_NUMBER.findall(address))


def from_id(text: str) -> str | None:
    if len(text) > LONGEST or not _DOTTED.fullmatch(text):
        return None
    return "".join(below("", int(number)) for number in text.split("."))


def inside(address: str) -> tuple[str, str]:
    """The two addresses between which all descendants lie."""
    return address, past(address)


def just_before(address: str) -> str:
    """Sorts after everything that comes before this address, and before the address itself."""
    return address[:-1] + chr(ord(address[-1]) - 1) + "z"


def child_towards(address: str, descendant: str) -> str:
    """The address one number longer, on the way to a descendant."""
    return descendant[: len(address) + 1 + ord(descendant[len(address)]) - 96]
