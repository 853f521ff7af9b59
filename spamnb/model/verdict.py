"""From scores to a decision."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Floats, Integers
from ..classifiers.logspace import log_softmax
from ..errors import ModelError, UsageError
from ..labels.encoding import Label
from ..labels.names import HAM, HAM_INDEX, SPAM, SPAM_INDEX

UNSURE = "unsure"
# A false positive is taken to cost nine times as much as a missed spam.
SPAM_CUTOFF = 0.9
HAM_CUTOFF = 0.2
GTUBE_SCORE = 1000.0
# Log-odds stay finite even where every other class is impossible.
_MAX_LOG_ODDS = 1e300
# The reasons for a verdict, in order of precedence. Sieve rules search their header for "yes".
BLOCK, FORGED = SPAM_REASONS = "block", "forged"
ALLOW, REPLY, CORRESPONDENT, CONTENT = "allow", "reply", "correspondent", "content"
# A sender rule puts the log-odds at least this far beyond the cut-off.
_RULE_MARGIN = 2.0


class ClassProbability(NamedTuple):
    """The `probability` of the class `label`."""

    label: Label
    probability: float


class _VerdictFields(NamedTuple):
    label: Label
    probability: float
    score: float
    source: str = ""
    probabilities: dict[Label, float] | None = None


class Verdict(_VerdictFields):
    """The result of classifying one message.

    label: `spam`, `ham` or `unsure`; with other classes, the most probable one, or `unsure`.
    probability, score: the probability and the log-odds of spam, or of the most probable class.
    source: the name of the message.
    probabilities: with other classes, the probability of each.

    It is a tuple of those five, and has two more attributes.

    reason: the sender rule that decided `label`, or `content`.
    rule_weight: what that rule added to `score`.
    """

    reason: str = CONTENT
    rule_weight: float = 0.0

    def get_top_classes(self, count: int) -> list[ClassProbability]:
        """Return up to `count` classes with their probabilities, the most probable first."""
        if count < 1:
            raise UsageError(f"count must be at least 1, not {count!r}")
        by_label = self.probabilities or {HAM: _to_probability(-self.score), SPAM: self.probability}
        ranked = sorted(by_label.items(), key=lambda item: -item[1])
        return list(map(ClassProbability._make, ranked[:count]))

    def _replace(self, **fields: Any) -> Self:
        verdict = super()._replace(**fields)
        vars(verdict).update(vars(self))
        return verdict

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, reason={self.reason!r})"


@dataclass(frozen=True)
class Cutoffs:
    """A message is spam at or above the probability `spam`, ham at or below `ham`, else unsure.

    min_probability: in any model, a message is unsure if no class reaches this probability.
    is_explicit: the user specified `spam` or `ham`, which only a spam filter can apply.

    Pickles of `SpamFilter` name this class and its fields. Those of 0.2 lack the last two.
    """

    spam: float = SPAM_CUTOFF
    ham: float = HAM_CUTOFF
    min_probability: float = 0.0
    is_explicit: bool = field(default=False, compare=False)

    @classmethod
    def from_arguments(
        cls, spam: float | None, ham: float | None, min_probability: float | None = None
    ) -> Self:
        """Return the cut-offs with the default in place of each argument that is None."""
        return cls(
            SPAM_CUTOFF if spam is None else spam,
            HAM_CUTOFF if ham is None else ham,
            min_probability or 0.0,
            is_explicit=spam is not None or ham is not None,
        )

    def __post_init__(self) -> None:
        if not 0 < self.ham <= self.spam < 1:
            raise UsageError(
                f"the cut-offs must have 0 < ham <= spam < 1, but ham is {self.ham} "
                f"and spam is {self.spam}"
            )
        if not 0 <= self.min_probability <= 1:
            raise UsageError(
                f"the minimum probability must be from 0 to 1, not {self.min_probability}"
            )

    def get_label(self, log_odds: float) -> str:
        """Return the label for `log_odds`. Exactly 0 means no evidence, and is always unsure."""
        probability = _to_probability(log_odds)
        if not log_odds or self.ham < probability < self.spam:
            return UNSURE
        if self.min_probability and _to_probability(abs(log_odds)) < self.min_probability:
            return UNSURE
        return SPAM if probability >= self.spam else HAM

    def make_verdict(self, log_odds: float, source: str = "") -> Verdict:
        """Return the verdict on the message `source`, which has these `log_odds` of spam."""
        # Adding 0 turns -0.0 into 0.0.
        return Verdict(self.get_label(log_odds), _to_probability(log_odds), log_odds + 0.0, source)

    def apply_rule(self, verdict: Verdict, reason: str) -> Verdict:
        """Return the `verdict` on a message's content, overridden by the sender rule `reason`."""
        if reason in SPAM_REASONS:
            label, score = SPAM, max(verdict.score, to_log_odds(max(self.spam, 0.5)) + _RULE_MARGIN)
        else:
            label, score = HAM, min(verdict.score, to_log_odds(min(self.ham, 0.5)) - _RULE_MARGIN)
        overridden = Verdict(label, _to_probability(score), score, verdict.source)
        overridden.reason, overridden.rule_weight = reason, score - verdict.score
        return overridden

    def make_class_verdicts(
        self, scores: Floats, classes: Sequence[Label], sources: Sequence[str]
    ) -> list[Verdict]:
        """Return the verdict on each of `sources`, from its `scores` for the `classes`."""
        self._check_classes(classes)
        log_probabilities = log_softmax(scores)
        best, log_odds = find_best_classes(log_probabilities)
        rows = np.exp(log_probabilities).tolist()
        return [
            Verdict(
                UNSURE if row[index] < self.min_probability else classes[index],
                row[index],
                score,
                source,
                dict(zip(classes, row, strict=True)),
            )
            for index, row, score, source in zip(
                best.tolist(), rows, log_odds.tolist(), sources, strict=True
            )
        ]

    def _check_classes(self, classes: Sequence[Label]) -> None:
        if self.is_explicit:
            raise ModelError(
                "--spam-cutoff and --ham-cutoff apply only to a spam filter, but the model has "
                "named classes; use --min-probability (min_probability in the library)"
            )
        if self.min_probability and UNSURE in classes:
            raise ModelError(
                f"--min-probability gives the label {UNSURE!r}, but the model has a class of that "
                "name; rename the class, or filter on the probability"
            )


def to_log_odds(probability: float) -> float:
    """Return the log-odds of a `probability` between 0 and 1."""
    return math.log(probability / (1 - probability))


def compute_spam_log_odds(scores: Floats) -> Floats:
    """Return the finite log-odds of spam for `scores` (documents, classes)."""
    return np.clip(scores[:, SPAM_INDEX] - scores[:, HAM_INDEX], -_MAX_LOG_ODDS, _MAX_LOG_ODDS)


def find_best_classes(log_probabilities: Floats) -> tuple[Integers, Floats]:
    """Return each row's most probable class, and its finite log-odds against all the others."""
    best = log_probabilities.argmax(axis=1)
    is_best = np.arange(log_probabilities.shape[1]) == best[:, None]
    others = np.logaddexp.reduce(np.where(is_best, -np.inf, log_probabilities), axis=1)
    return best, np.minimum(log_probabilities.max(axis=1) - others, _MAX_LOG_ODDS)


def _to_probability(log_odds: float) -> float:
    odds = math.exp(-abs(log_odds))
    return (1 if log_odds > 0 else odds) / (1 + odds)
