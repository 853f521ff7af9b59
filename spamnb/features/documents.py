"""Validate a caller's documents, and split them into batches for the tokenizer."""

from collections.abc import Iterable, Iterator

from ..errors import UsageError
from ..labels.encoding import is_missing_value
from ..mail.detection import Document
from ..parallel.batching import batch_by_size

# Batches of this size keep the tokenizer's arrays in the CPU cache.
_BATCH_BYTES = 1 << 18
_BATCH_DOCUMENT_COUNT = 4096


def to_document_column(documents: Iterable[Document]) -> Iterable[Document]:
    """Return `documents` in a form that is fast to iterate. Refuse one document, or a table."""
    if isinstance(documents, (str, bytes)):
        raise UsageError("expected a list of documents, but got a single one")
    if hasattr(type(documents), "columns"):
        raise UsageError("expected one column of documents, but got a whole table")
    # Iterating over a pandas or polars column is slow.
    return documents.to_list() if hasattr(documents, "to_list") else documents


def check_documents(documents: Iterable[Document]) -> Iterator[Document]:
    """Yield `documents`, raising `UsageError` at one that is neither `str` nor `bytes`."""
    for row, document in enumerate(to_document_column(documents)):
        if not isinstance(document, (str, bytes)):
            problem = f"a document must be str or bytes, but row {row} (counting from 0) is"
            if is_missing_value(document):
                raise UsageError(f"{problem} missing ({document}): drop it, or fill it with ''")
            raise UsageError(f"{problem} {document!r:.60}")
        yield document


def batch_documents(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Return `documents` in lists of the size that tokenizes fastest."""
    return batch_by_size(documents, len, _BATCH_BYTES, _BATCH_DOCUMENT_COUNT)
