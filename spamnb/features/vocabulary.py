"""The map from tokens to columns, which builds set-of-words and bag-of-words matrices."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Integers, Keys, Matrix
from ..errors import UsageError
from ..parallel.batching import batch_by_size
from ..sparse.csr import CsrArrays
from ..sparse.keys import MISSING, HashTable
from .ngrams import TokenMaker
from .tokens import TokenBatch
from .words import hash_tokens, join_word_lists

ENGLISH_STOP_WORDS = frozenset(
    "a about after again all also am an and any are as at be because been before being between "
    "both but by can could did do does doing down during each few for from had has have having "
    "he her here hers him his how i if in into is it its just me more most my of off on once "
    "only or other our ours out over own same she should so some such than that the their "
    "theirs them then there these they this those through to too under until up us very was we "
    "were what when where which while who whom why will with would you your yours".split()
)
_TOKENS_PER_BATCH = 1 << 16


class Vocabulary(Mapping[str, int]):
    """Maps each token, by its hash, to a column. It can grow, and growing moves no column.

    tokens: the initial tokens, in column order.
    min_df, max_df: a token gets a column once its document frequency is in this range. A float
        is a fraction of the documents.
    max_size: the maximum number of columns. The most frequent tokens get them first.
    stop_words: `english`, or a list of words. A token that contains one gets no column.

    The tokens that one call adds are numbered in alphabetical order.

    >>> vocabulary = Vocabulary().update([["win", "cash"], ["lunch"]])
    >>> vocabulary["lunch"], vocabulary.tokens[0]
    (1, 'cash')
    >>> vocabulary.transform([["win", "win", "cash", "now"]]).toarray().tolist()
    [[1, 0, 2]]
    """

    def __init__(
        self,
        tokens: Iterable[str] = (),
        *,
        min_df: float = 1,
        max_df: float = 1.0,
        max_size: int | None = None,
        stop_words: Collection[str] | str | None = None,
    ) -> None:
        if isinstance(stop_words, str):
            if stop_words != "english":
                raise UsageError(
                    f"stop_words must be 'english' or a list of words, not {stop_words!r}"
                )
            stop_words = ENGLISH_STOP_WORDS
        self.min_df, self.max_df, self.max_size = min_df, max_df, max_size
        self.stop_words = frozenset(() if stop_words is None else stop_words)
        self.tokens = list(dict.fromkeys(tokens))
        self._table = HashTable(hash_tokens(self.tokens) if self.tokens else None)
        self._columns_by_token: dict[str, int] = {}

    def __len__(self) -> int:
        return self._table.size

    def __iter__(self) -> Iterator[str]:
        return iter(self.tokens)

    def __getitem__(self, token: str) -> int:
        if len(self._columns_by_token) != len(self.tokens):
            self._columns_by_token = {token: column for column, token in enumerate(self.tokens)}
        return self._columns_by_token[token]

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self)} tokens>"

    def update(self, documents: Iterable[Iterable[str]]) -> Self:
        """Add the tokens of `documents`, each of which is a list of tokens."""
        self.add_batches(_batch_token_lists(documents))
        return self

    def transform(self, token_lists: Iterable[Iterable[str]], binary: bool = False) -> Matrix:
        """Return a SciPy CSR matrix with a row for each of `token_lists`, ignoring unknown tokens.

        binary: return a set of words (1 where a token is present), not a bag of words (counts).
        """
        blocks = list(map(self.count_tokens, _batch_token_lists(token_lists)))
        return self.stack_matrix(blocks, binary)

    def stack_matrix(
        self, blocks: Sequence[CsrArrays], binary: bool, dtype: Any = np.int64
    ) -> Matrix:
        """Join `blocks` of counts into one SciPy matrix of `dtype`: of 0 and 1, if `binary`."""
        blocks = [block._replace(data=None) for block in blocks] if binary else blocks
        return CsrArrays.stack(blocks).to_scipy(len(self), dtype)

    def count_tokens(self, tokens: TokenBatch) -> CsrArrays:
        """Return the bag-of-words rows of the known `tokens`."""
        # Unknown tokens become index 0, and are cheaper to drop after they have been merged.
        counts = _count_indices(tokens, self._table.find(tokens.hashes) + 1, len(self) + 1)
        return counts.with_indices(counts.indices - 1).filter_entries(counts.indices > 0)

    def add_batches(self, batches: Iterable[TokenBatch]) -> list[CsrArrays]:
        """Add the tokens of `batches`, and return the bag-of-words rows of each batch."""
        blocks = self.candidates.add_batches(batches)
        columns = self._assign_columns()
        # NumPy 2.0 cannot `take` with the uint64 indices of a large batch.
        blocks = [
            block.with_indices(columns.take(block.indices.astype(np.intp))) for block in blocks
        ]
        if (columns == MISSING).any():
            return [block.filter_entries(block.indices != MISSING) for block in blocks]
        return blocks

    @cached_property
    def candidates(self) -> "TokenCandidates":
        """Every token seen. One without a column may get one from later documents."""
        return TokenCandidates()

    # The commands keep no token text, which for word pairs takes more memory than the matrix.

    @classmethod
    def from_keys(cls, keys: Keys) -> Self:
        """Return the vocabulary whose columns have the distinct `keys`, and no token text."""
        vocabulary = cls()
        vocabulary._table = HashTable(keys)
        return vocabulary

    @property
    def column_keys(self) -> Keys:
        """The hash or key of each column."""
        return self._table.keys

    def add_keys(self, keys: Keys) -> Integers:
        """Give a column to each of `keys` that has none, and return the column of each."""
        return self._table.add(keys)[0]

    def sort_columns(self) -> Integers:
        """Renumber the columns in key order, and return the new number of each old column."""
        order = self.column_keys.argsort()
        self._table = HashTable(self.column_keys.take(order))
        columns = np.empty(len(order), np.int32)
        columns[order] = np.arange(len(order), dtype=np.int32)
        return columns

    def _assign_columns(self) -> Integers:
        """Give columns to the candidates that qualify, and return each candidate's column."""
        candidates, texts = self.candidates, self.candidates.tokens
        columns = candidates.find_columns(self._table)
        frequency = candidates.document_frequency
        minimum, maximum = (
            bound * candidates.document_count if isinstance(bound, float) else bound
            for bound in (self.min_df, self.max_df)
        )
        qualifies = (max(minimum, 1) <= frequency) & (frequency <= maximum) & (columns == MISSING)
        selected = sorted(np.flatnonzero(qualifies).tolist(), key=texts.__getitem__)
        if self.stop_words:
            selected = [index for index in selected if not self._has_stop_word(texts[index])]
        if self.max_size is not None:
            by_frequency = np.argsort(-frequency[selected], kind="stable")
            capacity = max(self.max_size - len(self), 0)
            selected = [selected[rank] for rank in np.sort(by_frequency[:capacity])]
        columns[selected] = np.arange(len(selected)) + len(self)
        self._table.append(candidates.table.keys[selected])
        self.tokens += [texts[index] for index in selected]
        return columns

    def _has_stop_word(self, token: str) -> bool:
        return not self.stop_words.isdisjoint(token.removeprefix("subject:").split(" "))


class TokenCandidates:
    """Distinct `tokens`, and the `document_frequency` of each in `document_count` documents."""

    def __init__(
        self,
        tokens: Sequence[str] = (),
        document_frequency: Integers | None = None,
        document_count: int = 0,
    ) -> None:
        self.tokens, self.table = list(tokens), HashTable(hash_tokens(tokens))
        self.document_frequency = np.array(
            () if document_frequency is None else document_frequency, np.int64
        )
        self.document_count = document_count
        self._columns: Integers = np.zeros(0, np.int32)

    def add_batches(self, batches: Iterable[TokenBatch]) -> list[CsrArrays]:
        """Count `batches`, and return their bag-of-words rows, whose indices refer to `tokens`."""
        blocks = []
        try:
            for batch in batches:
                indices, new_offsets = self.table.add(batch.hashes)
                self.tokens += batch.decode_tokens(new_offsets)
                blocks.append(_count_indices(batch, indices, len(self.tokens)))
        finally:
            # Even after an invalid document, every token in the table needs a frequency.
            new_count = len(self.tokens) - len(self.document_frequency)
            self.document_frequency = np.pad(self.document_frequency, (0, new_count))
        for block in blocks:
            np.add.at(self.document_frequency, block.indices, 1)
            self.document_count += block.row_count
        return blocks

    def find_columns(self, column_table: HashTable) -> Integers:
        """Return each token's index in `column_table`, as a cache that the caller keeps current."""
        new_keys = self.table.keys[len(self._columns) :]
        self._columns = np.append(self._columns, column_table.find(new_keys))
        return self._columns


def _count_indices(tokens: TokenBatch, indices: Integers, index_count: int) -> CsrArrays:
    return CsrArrays.from_coordinates(
        tokens.document_count, tokens.rows, indices, index_count.bit_length(), binary=False
    ).sum_duplicates()


def _batch_token_lists(token_lists: Iterable[Iterable[str]]) -> Iterator[TokenBatch]:
    def to_list(tokens: Iterable[str]) -> list[str]:
        if isinstance(tokens, (str, bytes)):
            raise UsageError("each document must be a list of tokens; Vectorizer takes text")
        return list(tokens)

    for batch in batch_by_size(map(to_list, token_lists), len, _TOKENS_PER_BATCH):
        yield TokenBatch(len(batch), [TokenMaker(join_word_lists(batch), 1).make_ngrams(1)])
