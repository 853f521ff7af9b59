"""Classify mail for delivery, and express a verdict as SpamAssassin's score and headers."""

from collections.abc import Callable, Iterable

from ..errors import ModelError, NoModelError
from ..labels.names import SPAM
from ..mail.message import parse_message
from ..mail.verdict_headers import add_verdict_headers
from ..model.spamfilter import SpamFilter
from ..model.verdict import GTUBE_SCORE, Cutoffs, Verdict, to_log_odds

# The spamd score at and above which a message is spam.
SPAMD_THRESHOLD = 5.0
_MAX_SPAMD_SCORE = 99.9


def classify_messages(
    spam_filter: SpamFilter,
    messages: list[bytes],
    classify: Callable[[list[bytes]], Iterable[Verdict]] | None = None,
) -> tuple[list[Verdict], str]:
    """Return a verdict for each of `messages`, and a warning that is normally empty.

    A missing model must not stop delivery. In that case the warning says so, the GTUBE test
    message is spam, and every other message is unsure.

    classify: replaces `spam_filter.classify_many`.
    """
    try:
        verdicts = list((classify or spam_filter.classify_many)(messages))
    except NoModelError as error:
        scores = (GTUBE_SCORE if parse_message(message).has_gtube else 0.0 for message in messages)
        return list(map(spam_filter.cutoffs.make_verdict, scores)), str(error)
    if verdicts[0].probabilities:
        raise ModelError(f"{spam_filter.path}: the model has classes other than spam and ham")
    return verdicts, ""


def compute_spamd_score(verdict: Verdict, cutoffs: Cutoffs) -> float:
    """Return the log-odds of `verdict`, shifted so that the spam cut-off is `SPAMD_THRESHOLD`.

    Exim compares the score with the threshold itself, so the score is clamped to agree with
    `verdict.label` even after rounding to one decimal.
    """
    score = verdict.score - to_log_odds(cutoffs.spam) + SPAMD_THRESHOLD
    if verdict.label == SPAM:
        return min(max(score, SPAMD_THRESHOLD), _MAX_SPAMD_SCORE)
    return max(min(score, SPAMD_THRESHOLD - 0.1), -_MAX_SPAMD_SCORE)


def add_spam_headers(message: bytes, verdict: Verdict, cutoffs: Cutoffs) -> bytes:
    """Return `message` with an X-Spam-Status header and, if it is spam, X-Spam-Flag."""
    is_spam = verdict.label == SPAM
    # Mail rules search this header for "yes", so it must not contain a word such as "bayes".
    status = (
        f"X-Spam-Status: {'Yes' if is_spam else 'No'}, "
        f"score={compute_spamd_score(verdict, cutoffs):.1f} required={SPAMD_THRESHOLD} "
        f"verdict={verdict.label} probability={verdict.probability:.4f} reason={verdict.reason}"
    )
    return add_verdict_headers(message, ["X-Spam-Flag: YES", status] if is_spam else [status])
