"""Detect the format of a table, and read JSON and Parquet."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from ..errors import SourceError
from .base import Table, import_optional, translate_read_errors
from .delimited import (
    DELIMITERS,
    DelimitedTable,
    LineReader,
    has_spam_label_at_edge,
    split_ignoring_quotes,
)
from .excel import ExcelTable
from .layout import is_known_column_name
from .limits import MAX_JSON_ARRAY_CHARACTERS, MAX_ROW_CHARACTERS, LimitError

# JSON below a comment or a code fence is invalid, but must not be mistaken for CSV.
_JSON_START = re.compile(
    r"(?:\s*+(?://|#|```).*+\n)*+\s*+"
    r"(?:\[\s*+[]{]|\{\s*+[\"'}]|\[\s*+\[\s*+(?:\"|(?:[-+.\deE]++|true|false|null)\s*+,))"
)
# An object that continues on the next line, which JSON Lines does not allow.
_UNFINISHED_OBJECT = re.compile(r"\{(?:[^\r\n]*[{\[,])?[ \t]*+[\r\n]")
_RECORDS_ADVICE = (
    "save an array of records or JSON Lines, as pandas does with "
    'to_json(orient="records", lines=True)'
)
_SAMPLE_LINES = 20
_PARQUET_BATCH_ROWS = 1024


def open_table(stream: IO[bytes], name: str, encoding: str | None, delimiter: str | None) -> Table:
    """Return the table in the seekable `stream`, in the format that its first bytes indicate.

    name: the file's name, for row names and messages.
    encoding, delimiter: those of a text file. None detects them.
    """
    stream.seek(0)
    signature = stream.read(4)
    if signature == b"PAR1":
        return ParquetTable(stream, name)
    if signature == b"PK\x03\x04":
        return ExcelTable(stream, name)
    # Most programs write a JSON array as one line.
    max_line_length = MAX_JSON_ARRAY_CHARACTERS if b'[{"' in signature else MAX_ROW_CHARACTERS
    lines = LineReader(stream, name, encoding, max_line_length)
    sample = "".join(line[:200] for line in lines.first_lines[:_SAMPLE_LINES])
    if _JSON_START.match(sample) and not delimiter:
        return JsonTable(lines, name)
    return DelimitedTable(lines, name, delimiter)


def is_table_text(text: str) -> bool:
    """Return whether `text` starts with JSON objects, a known header, or rows of spam and ham.

    This decides for a file whose suffix does not name a table format.
    """
    lines = list(islice(filter(None, re.split("[\r\n]", text)), _SAMPLE_LINES))
    if lines and all(line.startswith('{"') for line in lines):
        return len(lines) > 1 or lines[0].endswith("}")
    if len(lines) < 2 or not any(delimiter in lines[0] for delimiter in DELIMITERS):
        return False
    return any(_is_delimited_table(lines, delimiter) for delimiter in DELIMITERS)


def _is_delimited_table(lines: list[str], delimiter: str) -> bool:
    # Quotes are stripped, not parsed, so that an unclosed one cannot hide the following rows.
    rows = [[cell.strip('" ') for cell in row] for row in split_ignoring_quotes(lines, delimiter)]
    if sum(map(is_known_column_name, rows[0])) > 1 and max(map(len, rows[0])) < 30:
        return True
    return sum(map(has_spam_label_at_edge, rows)) >= max(2, len(rows) - 2)


def _is_table_wrapper(record: dict[str, Any]) -> bool:
    """Return whether the only `record` of a file holds columns or rows, and is no row itself."""
    containers = [value for value in record.values() if isinstance(value, (list, dict))]
    has_text = any(isinstance(record[key], str) for key in filter(is_known_column_name, record))
    # The response of an API may have a `message` beside its rows.
    has_rows = any(
        isinstance(row, list) or not has_text or any(map(is_known_column_name, row))
        for value in containers
        for row in islice(value, 1)
        if isinstance(row, (list, dict))
    )
    return has_rows or 0 < len(containers) == len(record)


class JsonTable(Table):
    """JSON Lines, or one JSON array of objects. Every key of any object is a column."""

    has_named_columns = True

    def __init__(self, lines: LineReader, name: str) -> None:
        super().__init__(name)
        self._lines = lines
        self._keys: dict[str, None] = {}
        start = "".join(lines.first_lines).lstrip()
        self._is_array = start.startswith("[")
        if _UNFINISHED_OBJECT.match(start) or self._has_only_wrapper():
            raise SourceError(f"{name}: a JSON object is not a table; {_RECORDS_ADVICE}")
        for number, record in self._read_records():
            self._keys.update(dict.fromkeys(record))
            self._check_width(len(self._keys), number)

    def read_values(self) -> Iterator[tuple[int, Sequence[object]]]:
        yield 0, list(self._keys)
        for number, record in self._read_records():
            yield number, list(map(record.get, self._keys))

    def _has_only_wrapper(self) -> bool:
        records = [] if self._is_array else list(islice(self._read_records(), 2))
        return len(records) == 1 and _is_table_wrapper(records[0][1])

    def _read_records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        if self._is_array:
            yield from enumerate(self._parse_objects(self._read_array_text(), 1), 1)
            return
        for number, line in enumerate(chain.from_iterable(self._lines), 1):
            if text := line.strip():
                yield from ((number, record) for record in self._parse_objects(text, number))

    def _read_array_text(self) -> str:
        chunks, size = [], 0
        for lines in self._lines:
            chunks.append("".join(lines))
            size += len(chunks[-1])
            if size > MAX_JSON_ARRAY_CHARACTERS:
                raise LimitError(
                    f"{self.name}: past the limit of {MAX_JSON_ARRAY_CHARACTERS >> 20} MB for a "
                    "JSON array; use JSON Lines"
                )
        return "".join(chunks)

    def _parse_objects(self, text: str, line_number: int) -> list[dict[str, Any]]:
        try:
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too deep or too long")
            line_number += getattr(error, "lineno", 1) - 1
            raise SourceError(f"{self.name}:{line_number}: not valid JSON ({cause})") from None
        objects = value if isinstance(value, list) else [value]
        if not all(isinstance(record, dict) for record in objects):
            raise SourceError(
                f"{self.name}:{line_number}: each record must be a JSON object; {_RECORDS_ADVICE}"
            )
        return objects


class ParquetTable(Table):
    """A Parquet file. `schema` is its pyarrow schema."""

    has_named_columns = True

    def __init__(self, stream: IO[bytes], name: str) -> None:
        super().__init__(name)
        with translate_read_errors(name, "Parquet"):
            self._file = import_optional("pyarrow.parquet", "parquet").ParquetFile(stream)
            self.schema = self._file.schema_arrow

    def read_values(self) -> Iterator[tuple[int, Sequence[object]]]:
        yield 0, self.schema.names
        with translate_read_errors(self.name, "Parquet"):
            batches = self._file.iter_batches(_PARQUET_BATCH_ROWS, use_threads=False)
            columns = ([column.to_pylist() for column in batch.columns] for batch in batches)
            yield from enumerate((row for batch in columns for row in zip(*batch, strict=True)), 1)
