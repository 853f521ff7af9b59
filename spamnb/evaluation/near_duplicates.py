"""Find texts that have nearly the same words, by weighted MinHash and locality-sensitive hashing.

Numbers and punctuation are ignored. A word weighs less the more texts have it, so a greeting or a
signature neither separates two copies nor joins two different texts.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..arrays import Array, Floats, Integers
from ..features.characters import Symbols
from ..features.documents import batch_documents
from ..features.tokenizer import Tokenizer
from ..fileio import SpillFile
from ..mail.detection import Document
from ..parallel.batching import slice_by_count
from ..sparse.csr import CsrArrays
from ..sparse.keys import sort_with_order

_MAX_TEXT_LENGTH = 2000
_MAX_SKETCH_WORDS = 64
_WORD_HASH_BITS = 20
# A signature has one byte of each MinHash. Each four bytes are a band.
_SIGNATURE_BYTES = 64
_STRICT_SIMILARITY, _LOOSE_SIMILARITY = 0.95, 0.7
# Ordinary data has up to 20% of loose matches. They are paraphrases, which new data has too.
_MAX_ORDINARY_FRACTION = 0.25
# Rarer words weigh no more than this, so that one name or typo does not decide.
_MAX_IDF = 4.0
# A word that only one text has, such as a reference code, cannot affect any prediction.
_MAX_UNIQUE_IDF = 2.5
_IDF_EXPONENT = 3
_BATCH_SIZE = 1 << 12
_BLOCK_ENTRIES = 1 << 15
_SPILL_MEMORY_BYTES = 1 << 20


def sketch_texts(texts: Iterable[str]) -> CsrArrays:
    """Return the lowest hashes of each text's distinct words, except words that have a digit."""
    batches = batch_documents(text[:_MAX_TEXT_LENGTH] for text in texts)
    return CsrArrays.stack(list(map(_sketch_batch, batches)))


def _sketch_batch(texts: Sequence[Document]) -> CsrArrays:
    words = Tokenizer("text").split_words(texts, None, Symbols.MONEY)[0].make_ngrams(1)
    digit_counts = np.cumsum(np.frombuffer(words.data, np.uint8) - np.uint8(ord("0")) < 10)
    mask = digit_counts[words.starts - 1] == digit_counts[words.ends - 1]
    hashes = words.hashes[mask] >> np.uint64(64 - _WORD_HASH_BITS)
    sets = CsrArrays.from_coordinates(len(texts), words.rows[mask], hashes, _WORD_HASH_BITS, True)
    sketches = sets.take_rows(np.arange(len(texts)), _MAX_SKETCH_WORDS)
    return sketches.with_indices(sketches.indices.astype(np.uint32))


class NearDuplicateFinder:
    """Collects the results of `sketch_texts`, on disk if they are large, and clusters the texts."""

    def __init__(self) -> None:
        self._spill, self._row_lengths = SpillFile(_SPILL_MEMORY_BYTES), list[Array]()
        self._document_frequency = np.zeros(1 << _WORD_HASH_BITS, np.int32)

    def add_sketches(self, sketches: CsrArrays) -> None:
        """Append the rows of `sketches`."""
        self._spill.append(sketches.indices.tobytes())
        self._row_lengths.append(sketches.row_lengths.astype(np.uint8))
        np.add.at(self._document_frequency, sketches.indices, np.int32(1))

    def find_clusters(self) -> Integers:
        """Return for each row the row that represents its cluster. Call it only once."""
        has_words = np.concatenate(self._row_lengths) > 0
        signatures = self._compute_signatures(len(has_words))
        self._spill.close()
        clusters = _cluster_signatures(signatures, has_words, _LOOSE_SIMILARITY)
        if (clusters != np.arange(len(clusters))).mean() > _MAX_ORDINARY_FRACTION:
            return clusters
        return _cluster_signatures(signatures, has_words, _STRICT_SIMILARITY)

    def _compute_signatures(self, row_count: int) -> Array:
        """Return bytes (rows, hashes) that agree about as often as two rows' weighted words do."""
        random = np.random.default_rng(0)
        multipliers = random.integers(2**32, size=_SIGNATURE_BYTES, dtype=np.uint32) | 1
        signatures, start = np.zeros((row_count, _SIGNATURE_BYTES), np.uint8), 0
        for block in self._read_blocks():
            frequencies = self._document_frequency.take(block.indices)
            max_idf = np.where(frequencies == 1, _MAX_UNIQUE_IDF, _MAX_IDF)
            idf = np.minimum(np.log((row_count + 1) / frequencies), max_idf, dtype=np.float32)
            minima = _find_minima(block, idf**_IDF_EXPONENT, multipliers)
            signatures[start : start + block.row_count] = minima.view(np.uint32).astype(np.uint8)
            start += block.row_count
        return signatures

    def _read_blocks(self) -> Iterator[CsrArrays]:
        for index, row_lengths in enumerate(self._row_lengths):
            hashes = np.frombuffer(self._spill[index], np.uint32)
            yield from CsrArrays.from_lengths(row_lengths, hashes).split_rows(_BLOCK_ENTRIES)


def _find_minima(block: CsrArrays, weights: Floats, multipliers: Array) -> Floats:
    """Return each row's lowest hash * multiplier / weight, with shape (rows, multipliers)."""
    # A pass for each position, over the rows that are long enough, is faster than `reduceat`.
    lengths = block.row_lengths
    order = np.argsort(-lengths)
    starts = block.indptr.take(order)
    minima = np.full((block.row_count, len(multipliers)), np.inf, np.float32)
    for position in range(lengths.max(initial=0)):
        row_count = np.count_nonzero(lengths > position)
        entries = starts[:row_count] + position
        priorities = (block.indices[entries, None] * multipliers).astype(np.float32)
        priorities /= weights[entries, None]
        np.minimum(minima[:row_count], priorities, out=minima[:row_count])
    return minima.take(order.argsort(), axis=0)


def _cluster_signatures(signatures: Array, mask: Array, min_similarity: float) -> Integers:
    """Cluster the rows in `mask`. Comparing only representatives keeps chains from forming."""
    representatives = np.arange(len(signatures), dtype=np.int32)
    rows = representatives[mask]
    for band in signatures.view(np.uint32).T:
        for members, candidates in _find_candidates(rows, band[rows]):
            is_similar = (signatures[members] == signatures[candidates]).mean(1) >= min_similarity
            representatives[members[is_similar]] = candidates[is_similar]
        representatives = representatives[representatives]
        rows = rows[representatives[rows] == rows]
    return representatives


def _find_candidates(rows: Integers, keys: Array) -> Iterator[tuple[Integers, Integers]]:
    """Yield batches of the `rows` whose key occurred earlier, and the first row with that key."""
    keys, order = sort_with_order(keys)
    repeated = np.flatnonzero(keys[1:] == keys[:-1]) + 1
    for batch in slice_by_count(len(repeated), _BATCH_SIZE):
        yield rows[order[repeated[batch]]], rows[order[keys.searchsorted(keys[repeated[batch]])]]
