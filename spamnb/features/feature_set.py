"""The named feature sets that models learn from, and their version."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Keys
from ..errors import UsageError
from ..mail.detection import Document
from ..sparse import coordinates
from ..sparse.coordinates import KEY_BITS, MAX_ROW_COUNT, pack_occurrences
from ..sparse.csr import CsrArrays
from .characters import Symbols
from .documents import batch_documents
from .fields import ParsedMessages
from .ngrams import TokenMaker, make_literal_tokens
from .tokenizer import TOKENIZER_KINDS, Tokenizer
from .tokens import TokenBatch, TokenGroup
from .vocabulary import Vocabulary
from .words import WordLimits, join_word_lists

# Increment this whenever a document would get other keys or flags. Models store it with each
# message, to know which ones to tokenize again.
FEATURE_VERSION = 3

# How many of a document's words yield each type of token. Higher limits make a model larger and
# slower, but no more accurate.
_FILTER_WORD_LIMITS = WordLimits(head=750, tail=100)
_MAX_FILTER_PAIR_WORDS, _MAX_TOPIC_PAIR_WORDS = 250, 1000
_MAX_SUBWORD_WORDS = 40
_SUBWORD_LENGTH = 4

_MAX_NUMBER_LENGTH = 20
_NUMBER_LENGTHS = join_word_lists([map(str, range(_MAX_NUMBER_LENGTH + 1))])
_LENGTH_STEPS = np.array(sorted({math.ceil(2 ** (step / 2)) - 1 for step in range(40)}))
_LENGTH_TOKENS = [f"length:{step}" for step in _LENGTH_STEPS]


def compute_keys(tokens: TokenBatch) -> Keys:
    """Return the key of each of `tokens`: the leading `KEY_BITS` bits of its hash."""
    return tokens.hashes >> np.uint64(64 - KEY_BITS)


def decode_keys(tokens: TokenBatch, keys: Keys) -> list[str]:
    """Return the text of each of `keys`, all of which must occur in `tokens`."""
    token_keys = compute_keys(tokens)
    order = token_keys.argsort()
    return tokens.decode_tokens(order.take(token_keys.searchsorted(keys, sorter=order)))


@dataclass(frozen=True)
class FeatureSet:
    """Turns documents into a vocabulary and a sparse matrix.

    name: `words` (single words), `filter` (words, pairs, punctuation and shape tokens) or
        `topics` (words, pairs and subwords).
    tokenizer: the `kind` of `Tokenizer`.
    is_bag: count every occurrence of a token. Only `words` allows it.

    >>> FeatureSet("filter", "text").tokenize(["Win 100!"]).to_lists()
    [['win', '100', '!', 'win 100', '100 !', 'first:win', 'last:!', 'digits:3', 'length:3']]
    """

    name: str = "filter"
    tokenizer: str = "mail"
    is_bag: bool = False

    def __post_init__(self) -> None:
        if self.name not in ("words", "filter", "topics"):
            raise UsageError(f"the feature set must be words, filter or topics, not {self.name!r}")
        if self.tokenizer not in TOKENIZER_KINDS:
            raise UsageError(f"the tokenizer must be mail, text or simple, not {self.tokenizer!r}")
        if self.is_bag and self.name != "words":
            raise UsageError(f"the {self.name} features are a set, and cannot be a bag")

    def tokenize(
        self, documents: Sequence[Document], messages: ParsedMessages | None = None
    ) -> TokenBatch:
        """Return the tokens of `documents`. `messages` has any that are parsed already."""
        tokenizer = Tokenizer(self.tokenizer)
        if self.name == "words":
            return tokenizer.tokenize_batch(documents, messages)
        if self.name == "topics":
            words, tagged = tokenizer.split_words(documents, messages, Symbols.TONE)
            groups = [words.make_ngrams(1), words.make_ngrams(2, _MAX_TOPIC_PAIR_WORDS), *tagged]
            groups.append(
                words.make_character_ngrams(_SUBWORD_LENGTH, 1, "part:", _MAX_SUBWORD_WORDS)
            )
        else:
            words, tagged = tokenizer.split_words(
                documents, messages, Symbols.ALL, _FILTER_WORD_LIMITS
            )
            pairs = words.make_ngrams(2, _MAX_FILTER_PAIR_WORDS, for_filter=True)
            groups = [words.make_ngrams(1, for_filter=True), pairs, *tagged]
            groups += _make_shape_tokens(words) if self.tokenizer != "simple" else []
        return TokenBatch(len(documents), groups)

    def build_matrix(
        self, documents: Sequence[Document], messages: ParsedMessages | None = None
    ) -> tuple[Vocabulary, CsrArrays]:
        """Return the vocabulary of `documents`, and their matrix. `messages` is as in `tokenize`.

        A bag has a duplicate entry for each repeat of a token. Except in `words`, each entry has
        the flags of its token's first occurrence.
        """
        if len(documents) > MAX_ROW_COUNT:
            halves = slice(len(documents) // 2), slice(len(documents) // 2, None)
            results = [self.build_matrix(documents[h], messages and messages[h]) for h in halves]
            rows = CsrArrays.stack([X.with_indices(v.column_keys[X.indices]) for v, X in results])
            X, keys = rows.compact_columns()
            return Vocabulary.from_keys(keys), X
        blocks, start = [], 0
        for batch in batch_documents(documents):
            tokens = self.tokenize(batch, messages and messages[start : start + len(batch)])
            blocks += [pack_occurrences(start, *group[:3]) for group in tokens.groups]
            start += len(batch)
        X, keys = coordinates.build_matrix(blocks, len(documents), self.is_bag)
        return Vocabulary.from_keys(keys), X._replace(flags=None) if self.name == "words" else X


def _make_shape_tokens(words: TokenMaker) -> list[TokenGroup]:
    """Return tokens for each body's first and last word, each number's digits, and the length."""
    steps = (_LENGTH_STEPS.searchsorted(words.count_words(), "right") - 1).tolist()
    return [
        words.make_edge_words("first:", is_last=False),
        words.make_edge_words("last:", is_last=True),
        words.make_number_lengths("digits:", _NUMBER_LENGTHS),
        make_literal_tokens(map(_LENGTH_TOKENS.__getitem__, steps), range(len(steps))),
    ]
