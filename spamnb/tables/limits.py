"""Limits on the size of a table and on decompression. Input that exceeds one is refused."""

from ..errors import SourceError

MAX_ROW_CHARACTERS = 16 << 20
MAX_COLUMNS = 10_000
MAX_JSON_ARRAY_CHARACTERS = 128 << 20
MAX_SHEET_ROWS = 1 << 20
# High, because a mailbox of near-duplicates compresses far better than ordinary mail.
MAX_EXPANSION_RATIO = 250
# Any file may expand to this many bytes, whatever the ratio.
MIN_EXPANSION_BUDGET = 128 << 20


class FatalSourceError(SourceError):
    """An error that ends the run, even in a directory, whose unreadable files are only skipped."""


class LimitError(FatalSourceError):
    """The input exceeds a limit."""


class DecompressionBudget:
    """The number of bytes that an archive or a workbook, with all nested in it, may expand to.

    name: the file's name, for the error message.
    compressed_size: the file's size in bytes.
    """

    def __init__(self, name: str, compressed_size: int) -> None:
        self._name = name
        self._limit = max(compressed_size * MAX_EXPANSION_RATIO, MIN_EXPANSION_BUDGET)
        self._used = 0

    def consume(self, byte_count: int) -> None:
        """Count `byte_count` decompressed bytes. Raise `LimitError` if the budget is exceeded."""
        self._used += byte_count
        if self._used > self._limit:
            raise build_expansion_error(self._name, self._limit)


def build_expansion_error(name: str, limit: int) -> LimitError:
    """Return the error for the file `name`, which expands to more than `limit` bytes."""
    return LimitError(
        f"{name}: expands past the limit of {limit >> 20:,} MB; unpack it first if you trust it"
    )
