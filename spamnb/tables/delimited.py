"""Plain-text tables: decoding a file into lines, and splitting lines into cells with `csv`."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec, module_from_spec
from typing import IO, Any, NamedTuple

from ..errors import SourceError
from ..mail.charsets import detect_codec
from ..parallel.batching import BatchSizer
from .base import RowBlock, Table
from .layout import has_spam_label, is_known_column_name
from .limits import MAX_ROW_CHARACTERS, LimitError

# The delimiters that are detected. The first wins a tie.
DELIMITERS = "\t;|,"
_DELIMITER_SAMPLE_LINES = 200
_ENCODING_SAMPLE_BYTES = 1 << 18
# `str.splitlines` also splits at these, but they do not end a row.
_OTHER_LINE_BREAKS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_MARKDOWN_FENCE = "```"


def _load_csv_parser() -> Any:
    """Return a new instance of the extension module behind `csv`, with no field size limit.

    Each instance has its own limit, so `csv.field_size_limit()` stays as the application set it.
    """
    spec = find_spec("_csv")
    assert spec and spec.loader
    parser = module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(2**31 - 1)
    return parser


_csv_parser = _load_csv_parser()


def split_ignoring_quotes(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """Yield the cells of each of `lines`, treating a quote as an ordinary character."""
    rows: Iterator[list[str]] = _csv_parser.reader(
        lines, delimiter=delimiter, quoting=csv.QUOTE_NONE
    )
    return rows


class _NonClosingReader(io.BufferedIOBase):
    """Lets a `TextIOWrapper` read a stream without closing it afterwards."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def read1(self, size: int = -1) -> bytes:
        return self._stream.read(size)


def _detect_encoding(stream: IO[bytes]) -> str:
    """Detect the encoding from the first chunk of `stream` that is not all ASCII."""
    stream.seek(0)
    while (sample := stream.read(_ENCODING_SAMPLE_BYTES)) and sample.isascii():
        pass
    return detect_codec(sample + stream.read(_ENCODING_SAMPLE_BYTES)) if sample else "utf-8"


def _build_long_row_error(name: str, line_number: int, limit: int) -> LimitError:
    return LimitError(f"{name}:{line_number}: past the limit of {limit >> 20} MB in a row")


class LineReader:
    """Decodes a seekable stream. Iterating yields batches of lines, with their line ends.

    name: the file's name, for error messages.
    encoding: None detects it.
    max_line_length: a longer line raises `LimitError`.
    first_lines: the first batch.
    """

    def __init__(
        self, stream: IO[bytes], name: str, encoding: str | None, max_line_length: int
    ) -> None:
        self._stream, self._name, self._max_line_length = stream, name, max_line_length
        self.encoding = encoding or _detect_encoding(stream)
        self.first_lines = next(iter(self), [])

    def __iter__(self) -> Iterator[list[str]]:
        self._stream.seek(0)
        buffer: Any = _NonClosingReader(self._stream)
        decoder = io.TextIOWrapper(buffer, self.encoding, "replace", newline="")
        sizer, line_count, is_fenced = BatchSizer(), 0, False
        while text := decoder.read(sizer.limit):
            text += decoder.readline(self._max_line_length)
            if not line_count:
                text = text.removeprefix("\ufeff")
                is_fenced = text.startswith(_MARKDOWN_FENCE)
            # Only the closing fence is removed: the opening one is skipped like any title row.
            if is_fenced and text.rstrip().endswith(f"\n{_MARKDOWN_FENCE}"):
                text = text.rstrip().removesuffix(_MARKDOWN_FENCE)
            if any(character in text for character in _OTHER_LINE_BREAKS):
                lines = re.findall(r"[^\r\n]*+(?:\r\n?|\n)|.++", text)
            else:
                lines = text.splitlines(keepends=True)
            line_count += len(lines)
            if lines and len(lines[-1]) >= self._max_line_length:
                raise _build_long_row_error(self._name, line_count, self._max_line_length)
            sizer.record_batch(len(text))
            yield lines


def _score_delimiter(lines: list[str], delimiter: str) -> float:
    """Return a score from 0 to 3 for how regular a table `delimiter` makes of `lines`."""
    rows = [row for row in _csv_parser.reader(lines, delimiter=delimiter) if "".join(row).strip()]
    width_counts = Counter(len(row) for row in rows if len(row) > 1)
    if not width_counts:
        return 0
    has_header = any(len(row) > 1 and any(map(is_known_column_name, row)) for row in rows[:20])
    return (width_counts.total() + max(width_counts.values())) / len(rows) + has_header


def _detect_delimiter(lines: list[str]) -> str:
    scores = {delimiter: _score_delimiter(lines, delimiter) for delimiter in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] >= 1 else ","


class _ParsedLines(NamedTuple):
    """`pending_lines` start a row whose quoted cell may continue in the next batch."""

    block: RowBlock
    pending_lines: list[str]
    has_stray_quote: bool = False


class DelimitedTable(Table):
    """A CSV or TSV file. Quotes enclose cells, unless they are clearly text in one-line rows.

    delimiter: None detects it.
    """

    def __init__(self, lines: LineReader, name: str, delimiter: str | None) -> None:
        super().__init__(name)
        self._lines, self.encoding = lines, lines.encoding
        sample = lines.first_lines[:_DELIMITER_SAMPLE_LINES]
        self.delimiter = delimiter or _detect_delimiter(sample)
        rows = list(_csv_parser.reader(sample, delimiter=self.delimiter))
        width_counts = Counter(len(row) for row in rows if row)
        self._modal_width = max(width_counts, key=width_counts.__getitem__, default=0)
        self._has_space_before_quotes = any(cell[:2] == ' "' for row in rows for cell in row)
        self._has_multiline_cells = False
        self._has_quoting = True
        # Most programs that write TSV quote nothing, which one stray quote reveals.
        if self.delimiter == "\t":
            self._has_quoting = not self._parse_lines(lines.first_lines, 1).has_stray_quote

    def read_values(self) -> Iterator[tuple[int, Sequence[object]]]:
        for block in self.read_blocks():
            yield from zip(block.row_numbers, block.iterate_rows(), strict=True)

    def read_blocks(self) -> Iterator[RowBlock]:
        line_number = 1
        pending_lines: list[str] = []
        for new_lines in self._lines:
            lines = pending_lines + new_lines
            block = None if pending_lines else self._parse_regular_lines(lines, line_number)
            if block is None:
                block, pending_lines, _ = self._parse_lines(lines, line_number)
            self._check_width(block.width, line_number)
            line_number += len(lines) - len(pending_lines)
            if sum(map(len, pending_lines)) > MAX_ROW_CHARACTERS:
                raise _build_long_row_error(self.name, line_number, MAX_ROW_CHARACTERS)
            yield block
        if pending_lines:
            yield self._parse_lines(pending_lines, line_number, is_last=True).block

    def _create_reader(self, lines: list[str], strict: bool) -> Any:
        return _csv_parser.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=self._has_space_before_quotes,
            quoting=csv.QUOTE_MINIMAL if self._has_quoting else csv.QUOTE_NONE,
            strict=strict,
        )

    def _parse_regular_lines(self, lines: list[str], first_number: int) -> RowBlock | None:
        """The fast path: parse `lines` if each is one row of the same width, else return None."""
        if self._has_space_before_quotes or not (lines and lines[0].strip()):
            return None
        reader = self._create_reader(lines, strict=False)
        cells: list[str] = next(reader)
        width = len(cells)
        for row in reader:
            if len(row) != width:
                return None
            cells += row
        if len(cells) != width * len(lines) or cells[-1].endswith(("\r", "\n")):
            return None
        row_numbers = range(first_number, first_number + len(lines))
        return RowBlock(row_numbers, cells, range(0, len(cells) + 1, width), width)

    def _parse_lines(
        self, lines: list[str], first_number: int, is_last: bool = False
    ) -> _ParsedLines:
        """Parse `lines`, which start at line `first_number`. `is_last` means that none follow."""
        row_numbers, rows, start, has_stray_quote = array("q"), [], 0, False
        reader = self._create_reader(lines, strict=True)
        while start < len(lines):
            try:
                row: list[str] | None = next(reader)
            except _csv_parser.Error as error:
                if "end of data" in str(error) and not is_last:
                    break
                row = None
            end = reader.line_num
            if row is not None and (
                end == start + 1 or not self._is_row_per_line(lines[start:end])
            ):
                self._has_multiline_cells |= end > start + 1
                row_numbers.append(first_number + start)
                rows.append(row)
            else:
                has_stray_quote = True
                row_numbers.extend(range(first_number + start, first_number + end))
                rows += self._parse_row_per_line(lines[start:end], first_number + start)
            start = end
        return _ParsedLines(RowBlock.from_rows(row_numbers, rows), lines[start:], has_stray_quote)

    def _is_row_per_line(self, lines: list[str]) -> bool:
        """Return whether `lines`, which a pair of quotes joins, are each a complete row."""
        rows = split_ignoring_quotes(lines, self.delimiter)
        if self.delimiter == "\t":
            return all(len(row) == self._modal_width > 1 for row in rows)
        return all(map(has_spam_label_at_edge, rows))

    def _parse_row_per_line(self, lines: list[str], first_number: int) -> list[list[str]]:
        """Parse each line as a row. A line with an odd number of quotes keeps them as text."""
        stripped_blanks = (line if line.strip() else "" for line in lines)
        rows = list(split_ignoring_quotes(stripped_blanks, self.delimiter))
        is_truncated = len(lines) > 1 and any(0 < len(row) < self._modal_width for row in rows)
        is_unclosed = self._has_multiline_cells and lines[0].count('"') % 2
        if (is_truncated or is_unclosed) and self.delimiter != "\t":
            raise SourceError(f"{self.name}:{first_number}: a quote is not closed properly")
        return [
            row if line.count('"') % 2 else next(self._create_reader([line], strict=False), [])
            for line, row in zip(lines, rows, strict=True)
        ]


def has_spam_label_at_edge(row: list[str]) -> bool:
    """Return whether `row` has several cells, and the first or last is a word for spam or ham."""
    return len(row) > 1 and has_spam_label([row[0], row[-1]])
