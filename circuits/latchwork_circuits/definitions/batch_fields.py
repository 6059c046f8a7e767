"""The fields of a batch, of its sources and of its result file."""

from typing import Annotated, Any, Required

from typing_extensions import TypedDict

from latchwork_circuits.definitions import field_types as of
from latchwork_circuits.definitions.call_fields import Request
from latchwork_circuits.definitions.field_types import described as _is
from latchwork_circuits.definitions.fields import AnyState, Work


class ColumnFields(TypedDict, total=False):
    """One column of a table."""

    type: Required[Annotated[of.ColumnType, _is("What its cells hold.")]]
    header: Annotated[of.Name, _is("Its name in the file, if that is another.")]
    optional: Annotated[of.Flag, _is("Read an empty or missing cell as null.", default=False)]


class FileSourceFields(TypedDict, total=False):
    """Items from a file."""

    file: Required[Annotated[of.Name, _is("A table, workbook or JSON file. A template.")]]
    format: Annotated[of.FileFormat, _is("The format, if the file's name does not tell it.")]
    encoding: Annotated[of.Name, _is('The encoding, such as "cp1252", if it is not Unicode.')]
    delimiter: Annotated[of.Delimiter, _is("The character between cells.")]
    header_line: Annotated[of.Count, _is("The line of the header, from 1. 0 if there is none.")]
    skip_first: Annotated[of.Count, _is("Rows to leave out below the header, such as units.")]
    skip_last: Annotated[of.Count, _is("Rows to leave out at the end, such as totals.")]
    quote: Annotated[of.Quote, _is("The character around cells; null for none.", default='"')]
    sheet: Annotated[of.Sheet, _is("The sheet of a workbook, by name or by number from 1.")]
    columns: Annotated[of.FilledPart, _is("The columns to read, and the type of each.")]
    decimal: Annotated[of.DecimalMark, _is("The mark before a number's fraction.")]
    date_format: Annotated[of.Name, _is('How dates are written, such as "%d/%m/%Y".')]


class FunctionSourceFields(TypedDict, total=False):
    """Items from a generator."""

    function_id: Required[Annotated[of.Id, _is("A function that yields or returns the items.")]]
    parameters: Annotated[Any, _is("A template: what the generator receives.")]


class NextPageFields(TypedDict, total=False):
    """How to ask for the next page. Paging ends when a value is missing or null."""

    url: Annotated[of.Name, _is("A template over the reply: the next page's address.")]
    query: Annotated[of.FilledPart, _is("Query parameters, each a template over the reply.")]
    headers: Annotated[of.FilledPart, _is("Request headers, each a template over the reply.")]
    body: Annotated[of.FilledPart, _is("Merged into the request's body. Templates over the reply.")]


class PagedSourceFields(Request, total=False):
    """Items from the pages of an HTTP API."""

    parameters: Annotated[Any, _is("A template: what the request's templates read.")]
    items: Annotated[of.PathText, _is("Where each reply has its list of items.", default="$")]
    next: Annotated[
        of.NextPage, _is('How to ask for the next page. "link" follows the Link header.')
    ]


class WriteToFields(TypedDict, total=False):
    """A file with one row for each item."""

    file: Required[Annotated[of.Name, _is("A .csv, .xlsx or .jsonl file. A template.")]]
    columns: Annotated[
        of.FilledPart, _is("A template over the item for each column. By default, all its fields.")
    ]


class _Batch(TypedDict, total=False):
    collection_path: Annotated[of.PathText, _is("The list of items.")]
    source: Annotated[of.Part, _is("A file, generator or API, instead of collection_path.")]
    collection_variable: Required[Annotated[of.Name, _is("The key that holds the item.")]]
    bind: Required[Annotated[of.Part, _is("The call to make for each item.")]]
    degree: Annotated[of.Degree, _is("How many iterations run at once.", default=1)]
    pace: Annotated[
        of.Pace, _is("Start more when all have ended, or as each ends.", default="waves")
    ]
    parameters: Annotated[
        Any, _is("What an iteration receives: a template over the input and the variable.")
    ]
    where: Annotated[of.ConditionText, _is("A condition. Other items are left out.")]
    limit: Annotated[of.Limit, _is("Take only the first so many items. May be a template.")]
    key: Annotated[Any, _is("A template: the item's name in reports, look-ups and retries.")]
    chunk_size: Annotated[of.Positive, _is("Give each iteration a list of this many items.")]
    chunk_results: Annotated[
        of.PathText, _is("Where a chunk's reply lists one result for each record, in order.")
    ]
    item_fail_when: Annotated[
        of.ConditionText, _is("A condition over one of those results: true fails its record.")
    ]
    max_failures: Annotated[of.Failures, _is('Stop past this many failures, or a share: "1%".')]
    block_size: Annotated[of.Positive, _is("Run in all-or-nothing blocks of this many items.")]
    block_timeout: Annotated[of.Timeout, _is("Seconds that one block may take.")]
    undo: Annotated[of.Part, _is("A bind that reverts an item of a block that failed.")]
    background: Annotated[
        of.Flag, _is("Run as a linked execution, and go on at once.", default=False)
    ]
    keep_results: Annotated[
        of.Flag, _is("Put each result in the report. By default true, but false with a source.")
    ]
    write_to: Annotated[of.Part, _is("A file to write, with one row for each item.")]


class BatchState(AnyState, _Batch, Work, total=False):
    """Makes a call for each item, and reports on all of them."""
