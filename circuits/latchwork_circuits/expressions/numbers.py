"""Decimal arithmetic on JSON numbers, exact but for division."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal, InvalidOperation
from typing import TypeAlias

from latchwork_circuits.errors import DataError
from latchwork_circuits.limits import MAX_DIGITS, check_number, too_many_digits
from latchwork_circuits.values import preview

Number: TypeAlias = int | float | Decimal
NUMBER_TYPES = frozenset((int, float, Decimal))

# Wide enough for any result from two numbers that are within the limit.
_EXACT = Context(prec=4 * MAX_DIGITS, rounding=ROUND_HALF_UP)
_DIVISION = Context(prec=34)


def exact(number: Number) -> int | Decimal:
    """The number as it was written: 0.1, and not the double that is nearest to it."""
    return Decimal(repr(number)) if isinstance(number, float) else number


def simplest(number: int | Decimal) -> Number:
    if not number:
        return 0
    if isinstance(number, Decimal):
        number = _EXACT.normalize(number)
    check_number(number)
    if number == (whole := int(number)):
        return whole
    near = float(number)
    return near if Decimal(repr(near)) == number else number


def read_number(text: str) -> Number:
    if not re.fullmatch(r"[-+]?([0-9]++(\.[0-9]*+)?|\.[0-9]++)([eE][-+]?[0-9]++)?", text):
        raise DataError("WRONG_TYPE", f"{preview(text)} is not a number")
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise too_many_digits() from None
    if number:
        check_number(number)
    return simplest(number)


def add(left: Number, right: Number) -> Number:
    if type(left) is int and type(right) is int:
        check_number(total := left + right)
        return total
    return simplest(_EXACT.add(exact(left), exact(right)))


def negate(number: Number) -> Number:
    return number.copy_negate() if isinstance(number, Decimal) else -number or 0


def subtract(left: Number, right: Number) -> Number:
    return add(left, negate(right))


def multiply(left: Number, right: Number) -> Number:
    if type(left) is int and type(right) is int:
        check_number(product := left * right)
        return product
    return simplest(_EXACT.multiply(exact(left), exact(right)))


def divide(left: Number, right: Number) -> Number:
    _check_divisor(right)
    if type(left) is int and type(right) is int and left % right == 0:
        return left // right
    return simplest(_DIVISION.divide(exact(left), exact(right)))


def remainder(left: Number, right: Number) -> Number:
    """What is left by a division toward zero, so it has the sign of `left`."""
    _check_divisor(right)
    if type(left) is int and type(right) is int and left >= 0:
        return left % abs(right)
    return simplest(_EXACT.remainder(exact(left), exact(right)))


def _check_divisor(number: Number) -> None:
    if not number:
        raise DataError("BAD_ARITHMETIC", "cannot divide by zero")


def total(numbers: list[Number]) -> Number:
    running: int | Decimal = sum(number for number in numbers if type(number) is int)
    for number in numbers:
        if type(number) is not int:
            running = _EXACT.add(running, exact(number))
    return simplest(running)


def rounded(number: Number, places: Number = 0) -> Number:
    if not -MAX_DIGITS <= places <= MAX_DIGITS or places != int(places):
        raise DataError(
            "BAD_ARITHMETIC", f"round() needs a whole number of places, up to {MAX_DIGITS:,}"
        )
    return simplest(_EXACT.quantize(exact(number), Decimal(f"1e{-int(places)}")))
