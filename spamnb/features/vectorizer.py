"""Documents to a set-of-words or bag-of-words matrix."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import Array, Matrix
from ..errors import UsageError
from ..estimator import Estimator
from ..mail.detection import Document, MailEvidence, is_mail
from ..parallel.workers import map_ordered
from ..serialization import FieldTable
from ..sparse.csr import CsrArrays
from .documents import batch_documents, check_documents, to_document_column
from .spellings import fold_spellings
from .tokenizer import Tokenizer
from .tokens import TokenBatch
from .vocabulary import TokenCandidates, Vocabulary

_TOKENIZER_SAMPLE_SIZE = 200


def _choose_tokenizer(documents: Iterable[Document]) -> tuple[str, Iterable[Document]]:
    """Return `mail` if at least half of a sample of `documents` have a header, else `text`.

    The sample is spread over a list, but is the start of a stream. Sampling consumes a stream, so
    the complete documents are returned too.
    """
    documents = to_document_column(documents)
    if isinstance(documents, (list, tuple, np.ndarray)):
        sample = documents[:: len(documents) // _TOKENIZER_SAMPLE_SIZE + 1]
    else:
        stream = iter(documents)
        sample = list(islice(stream, _TOKENIZER_SAMPLE_SIZE))
        documents = chain(sample, stream)
    mail_count = sum(
        isinstance(document, (str, bytes)) and is_mail(document, MailEvidence.HEADER)
        for document in sample
    )
    return "mail" if 2 * mail_count >= len(sample) else "text", documents


def _list_in_column_order(vocabulary: Mapping[str, int] | Iterable[str]) -> list[str]:
    if isinstance(vocabulary, str):
        raise UsageError("the vocabulary must be a list of tokens, or map tokens to columns")
    if isinstance(vocabulary, Mapping):
        if unused := set(range(len(vocabulary))) - set(vocabulary.values()):
            raise UsageError(
                f"the vocabulary's columns must run from 0 to {len(vocabulary) - 1}, "
                f"but no token has column {min(unused)}"
            )
        return sorted(vocabulary, key=vocabulary.__getitem__)
    tokens = sorted(vocabulary) if isinstance(vocabulary, Set) else list(vocabulary)
    if len(set(tokens)) < len(tokens):
        raise UsageError("the vocabulary holds a token twice")
    return tokens


def _compile_token_pattern(token_pattern: str) -> Callable[[str], list[str]]:
    try:
        pattern = re.compile(token_pattern)
    except re.error as error:
        raise UsageError(f"token_pattern is not a regular expression: {error}") from error
    if pattern.groups > 1:
        raise UsageError("token_pattern may have one capturing group at most")
    return pattern.findall


class Vectorizer(Estimator):
    """Turns messages or texts into a CSR matrix of shape (documents, tokens).

    tokenizer: `mail`, `text`, `simple` or a function from text to tokens. With `auto`, fitting
        chooses `mail` if most documents have a header, else `text`, and sets `tokenizer_`.
    binary: mark the tokens present (a set of words) instead of counting them (a bag of words).
    token_pattern: a regular expression that replaces any of the named tokenizers.
    analyzer, ngram_range, lowercase, strip_accents, preprocessor: see `Tokenizer`.
    min_df, max_df, max_features, stop_words: see `Vocabulary`.
    vocabulary: fixed tokens, as a list or a mapping to columns. Other tokens are ignored.
    dtype: the type of the matrix.

    >>> Vectorizer().fit_transform(["win win cash", "lunch"]).toarray().tolist()
    [[1, 0, 2], [0, 1, 0]]
    """

    _FITTED_ATTRIBUTE = "vocabulary_"
    # `_serialize` adds the key `vocabulary_`.
    _STORED_FIELDS: ClassVar[FieldTable] = {"tokenizer_": "tokenizer_"}
    vocabulary_: Vocabulary
    _can_fold_spellings = True

    def __init__(
        self,
        *,
        tokenizer: str | Callable[[str], Iterable[str]] | None = "auto",
        binary: bool = False,
        analyzer: str = "word",
        ngram_range: tuple[int, int] = (1, 1),
        lowercase: bool = True,
        strip_accents: str | Callable[[str], str] | None = None,
        preprocessor: Callable[[str], str] | None = None,
        token_pattern: str | None = None,
        min_df: float = 1,
        max_df: float = 1.0,
        max_features: int | None = None,
        stop_words: Collection[str] | str | None = None,
        vocabulary: Mapping[str, int] | Iterable[str] | None = None,
        dtype: DTypeLike = np.int64,
    ) -> None:
        self.tokenizer = tokenizer
        self.binary = binary
        self.analyzer = analyzer
        self.ngram_range = ngram_range
        self.lowercase = lowercase
        self.strip_accents = strip_accents
        self.preprocessor = preprocessor
        self.token_pattern = token_pattern
        self.min_df = min_df
        self.max_df = max_df
        self.max_features = max_features
        self.stop_words = stop_words
        self.vocabulary = vocabulary
        self.dtype = dtype

    def fit(self, raw_documents: Iterable[Document], y: object = None) -> Self:
        """Learn a new vocabulary from `raw_documents`. `y` is ignored."""
        self._reset_fit()
        return self.partial_fit(raw_documents)

    def partial_fit(self, raw_documents: Iterable[Document], y: object = None) -> Self:
        """Grow the vocabulary by `raw_documents`. New tokens get new columns on the right."""
        self._add_documents(raw_documents)
        return self

    def fit_transform(self, raw_documents: Iterable[Document], y: object = None) -> Matrix:
        """Run `fit` and `transform` in one pass over `raw_documents`. `y` is ignored."""
        self._reset_fit()
        blocks = self._add_documents(raw_documents)
        return self.vocabulary_.stack_matrix(blocks, self.binary, self.dtype)

    def transform(self, raw_documents: Iterable[Document]) -> Matrix:
        """Return the matrix of `raw_documents`, with a row for each."""
        self._require_vocabulary()
        blocks = list(map(self.vocabulary_.count_tokens, self._tokenize(raw_documents)))
        return self.vocabulary_.stack_matrix(blocks, self.binary, self.dtype)

    def inverse_transform(self, X: Matrix) -> list[Array]:
        """Return, for each row of `X`, the tokens whose columns are not zero."""
        from scipy.sparse import csr_matrix

        tokens, present = self.get_feature_names_out(), csr_matrix(X, copy=True)
        if present.shape[1] > len(tokens):
            raise UsageError(
                f"X has {present.shape[1]} columns, but there are {len(tokens)} tokens"
            )
        present.sum_duplicates()
        present.eliminate_zeros()
        return np.split(tokens.take(present.indices), present.indptr[1:])[:-1]

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return the token of each column. `input_features` is ignored."""
        self._require_vocabulary()
        return np.array(self.vocabulary_.tokens, object)

    def _require_vocabulary(self) -> None:
        if self.vocabulary is not None and not self.__sklearn_is_fitted__():
            self.fit([])
        self._check_fitted()

    def _tokenize(self, documents: Iterable[Document]) -> Iterator[TokenBatch]:
        kind = self.tokenizer_
        if self.token_pattern is not None and not callable(kind):
            kind = _compile_token_pattern(self.token_pattern)
        tokenizer = Tokenizer(
            kind,
            self.ngram_range,
            self.analyzer,
            self.lowercase,
            self.strip_accents,
            self.preprocessor,
        )
        if isinstance(kind, Tokenizer) and tokenizer == Tokenizer(kind):
            tokenizer = kind
        if not self._can_fold_spellings:
            tokenizer = replace(tokenizer, fold_spellings=False)
        batches = batch_documents(check_documents(documents))
        # A user's function may not be thread-safe.
        if any(map(callable, (tokenizer.kind, tokenizer.strip_accents, tokenizer.preprocessor))):
            yield from map(tokenizer.tokenize_batch, batches)
            return
        # The kernels release the GIL, so threads tokenize batches while the caller counts another.
        with ThreadPoolExecutor(2) as threads:
            yield from map_ordered(tokenizer.tokenize_batch, batches, threads, max_pending_count=3)

    def _create_vocabulary(self, tokens: list[str]) -> Vocabulary:
        vocabulary = Vocabulary(
            tokens,
            min_df=self.min_df,
            max_df=self.max_df,
            max_size=self.max_features if self.vocabulary is None else 0,
            stop_words=self.stop_words if self.analyzer == "word" else None,
        )
        # A folded text would never match a given token or stop word that has another spelling.
        given_words = " ".join([*tokens, *vocabulary.stop_words])
        self._can_fold_spellings = fold_spellings(given_words) == given_words
        return vocabulary

    def _add_documents(self, documents: Iterable[Document]) -> list[CsrArrays]:
        if self.__sklearn_is_fitted__():
            return self.vocabulary_.add_batches(self._tokenize(documents))
        if self.tokenizer is None or self.tokenizer == "auto":
            kind, documents = _choose_tokenizer(documents)
            self.tokenizer_: str | Callable[[str], Iterable[str]] = kind
        else:
            self.tokenizer_ = self.tokenizer
        fixed_tokens = [] if self.vocabulary is None else _list_in_column_order(self.vocabulary)
        vocabulary = self._create_vocabulary(fixed_tokens)
        blocks = vocabulary.add_batches(self._tokenize(documents))
        self.vocabulary_ = vocabulary
        return blocks

    def _serialize(self) -> dict[str, Any]:
        self._check_fitted()
        tokens, candidates = self.vocabulary_.tokens, self.vocabulary_.candidates
        counts = candidates.tokens, candidates.document_frequency, candidates.document_count
        return super()._serialize() | {
            "dtype": np.dtype(self.dtype).name,
            "vocabulary": None if self.vocabulary is None else tokens,
            "vocabulary_": [tokens, *counts],
        }

    def _deserialize(self, stored: dict[str, Any]) -> None:
        # Files of version 0.1 have neither `tokenizer_` nor `dtype`.
        super()._deserialize({"tokenizer_": stored["tokenizer"]} | stored)
        self.dtype = np.dtype(self.dtype).type
        self.ngram_range = (self.ngram_range[0], self.ngram_range[1])
        tokens, *counts = stored["vocabulary_"]
        self.vocabulary_ = self._create_vocabulary(tokens)
        self.vocabulary_.candidates = TokenCandidates(*counts)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            input_tags=InputTags(string=True, two_d_array=False),
        )
