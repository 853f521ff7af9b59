"""Why a message got its verdict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Keys
from ..classifiers.scoring import Scorer
from ..features.feature_set import decode_keys
from ..labels.encoding import Label
from ..labels.names import HAM_INDEX, SPAM_INDEX
from ..mail.detection import Document
from .encoder import DocumentEncoder
from .strong_tokens import select_class_counts
from .verdict import Verdict
from .windows import score_with_windows


class Clue(NamedTuple):
    """One token of an explanation.

    counts: how often it was trained in each class.
    leans: the class that it favours.
    share: its fraction of the absolute weight of all the message's tokens.
    weight: what it adds to the verdict's `score`.
    """

    token: str
    counts: dict[Label, int]
    leans: Label
    share: float
    weight: float


class Explanation(NamedTuple):
    """A `verdict`, and the `clues` that contributed most to it, the strongest first."""

    verdict: Verdict
    clues: list[Clue]

    @property
    def rest(self) -> float:
        """The part of the score that is not in the clues: prior, weaker tokens and sender rule."""
        return self.verdict.score - sum(clue.weight for clue in self.clues)


def find_clues(
    scorer: Scorer,
    encoder: DocumentEncoder,
    document: Document,
    classes: Sequence[Label],
    max_count: int,
    column_keys: Keys | None = None,
) -> list[Clue]:
    """Return the tokens that weigh most between spam and ham, or the two likeliest `classes`.

    They come from the visibility variant and the window that decided the verdict.

    column_keys: if the scorer's counts are by column, the sorted key of each column.
    """
    counts, (message,) = scorer.counts, encoder.parse_documents([document])
    variants = [message, *(encoder.get_variants(message) if counts.is_spam_task else ())]
    vocabulary, X = encoder.build_matrix([document] * len(variants), variants)
    token_keys = keys = vocabulary.column_keys
    if column_keys is not None:
        keys = column_keys.searchsorted(token_keys).astype(np.uint64)
    scores, candidates, best_rows = score_with_windows(scorer, X, keys)
    if counts.is_spam_task:
        negative, positive, listed = HAM_INDEX, SPAM_INDEX, [HAM_INDEX, SPAM_INDEX]
        variant = int(np.argmax(scores[:, SPAM_INDEX] - scores[:, HAM_INDEX]))
    else:
        negative, positive = np.argsort(scores[0], kind="stable")[-2:].tolist()
        variant, listed = 0, np.flatnonzero(counts.class_sizes).tolist()

    row = candidates.take_rows(best_rows[[variant]]).sum_duplicates()
    contributions = scorer.compute_contributions(row, keys)
    weights = contributions[:, positive] - contributions[:, negative]
    magnitudes = np.abs(weights)
    best = np.argsort(-magnitudes, kind="stable")[: min(max_count, np.count_nonzero(magnitudes))]
    table = counts.get_counts(keys)
    if scorer.base:
        table[:2] += scorer.base.counts.get_counts(keys)[:2]
    tokens = encoder.tokenize([document], [variants[variant]])
    texts = decode_keys(tokens, token_keys.take(row.indices.take(best)))
    return [
        Clue(
            text,
            select_class_counts(table[:, row.indices[entry]], classes, listed),
            classes[positive if weights[entry] > 0 else negative],
            float(magnitudes[entry] / magnitudes.sum()),
            float(weights[entry]),
        )
        for entry, text in zip(best, texts, strict=True)
    ]
