"""Reading the benchmark corpora, without spamnb, so that the peers do not depend on it."""

import csv
import email
import email.errors
import email.header
import re
from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np

Word = TypeVar("Word", bound=Hashable)

LABELS = ("ham", "spam")
# Kana and Han, as the contents of a regular expression's character class.
CJK_RANGES = "\u3040-\u30ff\u4e00-\u9fff"
_TEXT_HEADER = b"MIME-Version: 1.0\nContent-Type: text/plain; charset=utf-8\n\n"


def list_labelled_files(directory: Path) -> tuple[list[Path], np.ndarray]:
    """Return the files of `ham/` and `spam/`, sorted by name, and a mask of the spam."""
    paths = [path for label in LABELS for path in directory.glob(f"{label}/*")]
    paths.sort(key=lambda path: path.name)
    return paths, np.array([path.parent.name == "spam" for path in paths])


def read_table(path: Path | str) -> tuple[list[str], np.ndarray]:
    """Return the texts and labels of a CSV file that has a header and those two columns."""
    csv.field_size_limit(1 << 30)
    with open(path, newline="", encoding="utf-8") as file:
        _, *rows = csv.reader(file)
    return [text for text, _ in rows], np.array([label for _, label in rows])


def _decode_text(data: bytes, charset: str | None) -> str:
    try:
        return data.decode("gb18030" if charset == "gb2312" else charset or "utf-8", "replace")
    except LookupError:
        return data.decode("latin-1")


def extract_plain_text(path: Path, include_headers: bool = True) -> str:
    """Return a message's decoded headers and text without HTML tags: scikit-learn's input."""
    if path.suffix == ".txt":
        return path.read_bytes().decode("utf-8", "replace")
    message = email.message_from_bytes(path.read_bytes())
    segments = []
    for value in message.values() if include_headers else ():
        try:
            words = email.header.decode_header(value)
        except email.errors.HeaderParseError:
            continue
        for word, charset in words:
            segments.append(word if isinstance(word, str) else _decode_text(word, charset))
    for part in message.walk():
        if part.get_content_maintype() == "text":
            text = _decode_text(part.get_payload(decode=True), part.get_content_charset())
            is_html = part.get_content_subtype() == "html"
            segments.append(re.sub(r"<[^>]*>", " ", text) if is_html else text)
    return "\n".join(segments)


def add_missing_header(path: Path, data: bytes) -> bytes:
    """Add a header block to `data` if `path` is a .txt file: bogofilter would take it for one."""
    if path.suffix != ".txt":
        return data
    if not data.startswith(b"Subject:"):
        return _TEXT_HEADER + data
    subject, _, body = data.partition(b"\n")
    return subject + b"\n" + _TEXT_HEADER + body


def count_document_frequencies(documents: Iterable[Iterable[Word]]) -> Counter[Word]:
    return Counter(word for words in documents for word in set(words))


def find_common_words(documents: Iterable[Iterable[str]], count: int = 1000) -> list[str]:
    """Return the `count` words that are in the most documents, with ties in alphabetical order."""
    frequencies = count_document_frequencies(documents)
    return sorted(frequencies, key=lambda word: (-frequencies[word], word))[:count]
