"""Padding: text that a spammer adds to a message so that it scores like ham."""

import email
import random
import re
from collections.abc import Iterator

from corpus import CJK_RANGES, extract_plain_text, find_common_words

from .filters import Message, Messages

PADDING_KINDS = ("words after", "ham after", "words before", "filler before")
PADDING_POSITIONS = ("after", "before")
PADDING_WORD_COUNTS = (50, 150, 400, 1000)
HAM_WORD_COUNT = 200
HAM_TEXT_LENGTH = 1500
FILLER_WORD_COUNT = 1000
MAX_HAM_MESSAGES = 1000

_WORD = re.compile(rf"[{CJK_RANGES}]|[^\W\d_{CJK_RANGES}]+")


class PaddingGenerator:
    """Pads messages with words and text from the first `MAX_HAM_MESSAGES` of `ham`."""

    def __init__(self, ham: Messages) -> None:
        self._texts = _extract_bodies(ham[:MAX_HAM_MESSAGES])
        self._common_words = _find_common_words(self._texts)
        self._random = random.Random(0)

    def pad_message(self, message: Message, kind: str) -> Message:
        """Return `message` with one of `PADDING_KINDS`."""
        return insert_padding(message, self._generate_text(kind), kind.split()[-1])

    def _generate_text(self, kind: str) -> str:
        if kind.startswith("words"):
            return " ".join(self._random.sample(self._common_words, HAM_WORD_COUNT))
        if kind.startswith("filler"):
            letters = "".join(self._random.choices("bcdfghjklmnpqrstvwxz", k=6 * FILLER_WORD_COUNT))
            return " ".join(re.findall(".{6}", letters))
        text = ""
        while len(text) < HAM_TEXT_LENGTH:
            text += self._random.choice(self._texts) + "\n"
        return text[:HAM_TEXT_LENGTH]


def generate_padding_texts(
    learned_ham: Messages, unlearned_ham: Messages, word_count: int
) -> Iterator[str]:
    """Yield texts of `word_count` words, of two kinds in turn.

    The first is a sample of the commonest words of `learned_ham`. The second is a passage of
    `unlearned_ham`, which may span several messages.
    """
    common_words = _find_common_words(_extract_bodies(learned_ham))
    running_words = _WORD.findall(" ".join(_extract_bodies(unlearned_ham)))
    generator = random.Random(0)
    while True:
        yield " ".join(generator.sample(common_words, word_count))
        offset = generator.randint(0, len(running_words) - word_count)
        yield " ".join(running_words[offset : offset + word_count])


def insert_padding(message: Message, text: str, position: str) -> Message:
    """Return `message` with `text`, in its own charset, at `position` relative to the body."""
    body_offset = _find_body_offset(message)
    header, body = message.data[:body_offset], message.data[body_offset:]
    is_chinese = email.message_from_bytes(header).get_content_charset() == "gb2312"
    padding = text.encode("gb18030" if is_chinese else "utf-8", "ignore") + b"\n"
    padded_body = body + b"\n" + padding if position == "after" else padding + body
    return message._replace(data=header + padded_body)


def _extract_bodies(messages: Messages) -> list[str]:
    return [extract_plain_text(message.path, include_headers=False) for message in messages]


def _find_common_words(texts: list[str]) -> list[str]:
    return find_common_words(_WORD.findall(text.lower()) for text in texts)


def _find_body_offset(message: Message) -> int:
    header_pattern = rb"Subject:.*\n" if message.path.suffix == ".txt" else rb"(?s).*?\n\r?\n"
    match = re.match(header_pattern, message.data)
    return match.end() if match else 0
