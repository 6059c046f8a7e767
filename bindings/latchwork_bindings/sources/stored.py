"""The cells of a workbook that are not text, in a form that reads as text."""


class Stored(str):
    """A number, date or boolean. It is spelled as in JSON and ISO 8601, whatever the options."""

    __slots__ = ()


class FailedFormula(str):
    """An error such as `#DIV/0!`."""

    __slots__ = ()
