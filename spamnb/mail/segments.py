"""Text segments with their hiding reasons, and the visibility variants selected from them."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from . import limits
from .word_set import WordSet

# A variant must differ from the default text by words of this many characters, or by this
# fraction of the visible text if that is less.
_MIN_DIFFERENCE_CHARACTERS = 60
_MIN_DIFFERENCE_FRACTION = 0.1
# The number of hiding reasons that can each get a variant of their own.
_MAX_REASON_VARIANTS = 2
# With more visible characters than this, text that is certainly hidden gets no variant.
_COMPLETE_MESSAGE_CHARACTERS = 200


class HidingReason(NamedTuple):
    """Why a mail client may not display a text segment.

    cause: the style, MIME part or other cause. Segments with equal reasons are assumed to be
        displayed or hidden together.
    is_hidden: True if the text is computed to be hidden, and False if its visibility is uncertain.
    is_certain: True if the text is hidden by a construct that every mail client supports.
    """

    cause: Hashable
    is_hidden: bool = False
    is_certain: bool = False


class TextSegment(NamedTuple):
    """A run of text and its link targets. With no `hiding_reason`, every client displays it."""

    text: str
    hiding_reason: HidingReason | None = None
    links: Sequence[str] = ()


def join_unhidden_text(segments: Iterable[TextSegment]) -> str:
    """Concatenate the text of the segments that are visible or of uncertain visibility."""
    return "".join([text for text, reason, _ in segments if reason is None or not reason.is_hidden])


def truncate_variant_text(text: str) -> str:
    """Truncate `text` to the limit for a variant, first collapsing white space if it is longer."""
    max_length = limits.MAX_VARIANT_CHARACTERS
    if len(text) <= max_length:
        return text
    return " ".join(text.split(None, max_length))[:max_length]


def select_variants(
    segments: Sequence[TextSegment], default_text: str
) -> Iterator[list[TextSegment]]:
    """Yield the segments of each variant that differs enough from `default_text`.

    One variant has only the visible segments, so that undisplayed words cannot lower the spam
    score. Each other variant adds the segments of one hiding reason that covers much text, so that
    an error in computing visibility cannot lose the real message.
    """
    texts_by_reason: dict[HidingReason | None, list[str]] = {None: []}
    for text, reason, _ in segments:
        texts_by_reason.setdefault(reason, []).append(text)
    visible_text = "".join(texts_by_reason.pop(None))
    if not texts_by_reason:
        return
    visible_words = WordSet(truncate_variant_text(visible_text))
    visible_size = visible_words.size
    min_difference = min(_MIN_DIFFERENCE_CHARACTERS, _MIN_DIFFERENCE_FRACTION * visible_size)
    uncertain_text = "" if default_text == visible_text else truncate_variant_text(default_text)
    uncertain_words = WordSet(uncertain_text, visible_words)
    if uncertain_words.size > min_difference:
        yield [segment for segment in segments if segment.hiding_reason is None]
    candidates = []
    for reason, texts in texts_by_reason.items():
        is_ignored = reason and reason.is_certain and visible_size > _COMPLETE_MESSAGE_CHARACTERS
        if not is_ignored and 2 * len(text := " ".join(texts)) > visible_size:
            words = WordSet(truncate_variant_text(text), visible_words, uncertain_words)
            difference = words.size + uncertain_words.size - 2 * words.shared_size
            candidates.append((words.size, difference, reason))
    candidates.sort(key=itemgetter(0), reverse=True)
    for size, difference, reason in candidates[:_MAX_REASON_VARIANTS]:
        if 2 * size > visible_size and difference > min_difference:
            yield [segment for segment in segments if segment.hiding_reason in (None, reason)]
