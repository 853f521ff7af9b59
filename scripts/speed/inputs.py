"""The benchmark's mailboxes and tables, which are generated from the corpora on first use."""

import csv
import random
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from string import ascii_lowercase

from corpus import LABELS, add_missing_header, count_document_frequencies

_ENVELOPE = b"From sender@example.com Tue Mar  4 09:15:00 2025\n"
_WORD = re.compile(rb"(?<= )([a-z]{4,})(?=[ ,.\n])")
_MESSAGE_ID = re.compile(rb"(?im)^(message-id:\s*<?)")
_COPY_COUNTS = {"distributed": 100, "large": 10, "html": 10, "today": 5, "ccert": 5}


def quote_path(path: Path | str) -> str:
    return shlex.quote(str(path))


def write_mbox(path: Path, messages: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        for message in messages:
            escaped = re.sub(rb"(?m)^From ", b">From ", message).rstrip(b"\n")
            file.write(_ENVELOPE + escaped + b"\n\n")


def _find_rare_words(texts: list[bytes], max_frequency: int) -> set[bytes]:
    frequencies = count_document_frequencies(map(_WORD.findall, texts))
    return {word for word, frequency in frequencies.items() if frequency <= max_frequency}


def _rotate_rare_words(text: bytes, shift: int, rare_words: set[bytes]) -> bytes:
    """Rotate the letters of rare words by `shift`, so that each copy adds to the vocabulary."""
    letters = ascii_lowercase.encode()
    table = bytes.maketrans(letters, letters[shift % 26 :] + letters[: shift % 26])
    segments = _WORD.split(text)
    segments[1::2] = [w.translate(table) if w in rare_words else w for w in segments[1::2]]
    return b"".join(segments)


def _set_unique_message_id(message: bytes, copy_index: int, message_index: int) -> bytes:
    changed, match_count = _MESSAGE_ID.subn(rb"\g<1>%d." % copy_index, message, count=1)
    if match_count:
        return changed
    return b"Message-ID: <%d.%d@example.com>\n" % (copy_index, message_index) + message


@contextmanager
def _create_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to fill, so that a later run cannot reuse an incomplete input."""
    temporary_path = path.with_name(path.name + ".part")
    yield temporary_path
    temporary_path.rename(path)


@dataclass
class Inputs:
    """Generates files in `directory`. `row_count` is the size of the large table.

    A collection is ham and spam, as two mboxes or two Maildirs:

    small, tenth, large: the SpamAssassin corpus, a tenth of it, and ten copies of it.
    distributed: ten copies of `large`, which differ only in their Message-IDs.
    html: ten copies of its HTML messages.
    today, ccert: five copies of that corpus.
    enron: the four Enron sets.
    """

    corpora: Path
    directory: Path
    row_count: int

    def _read_messages(self, pattern: str) -> list[bytes]:
        paths = sorted(self.corpora.glob(pattern))
        messages = (add_missing_header(path, path.read_bytes()) for path in paths)
        return [re.sub(rb"\AFrom .*\n", b"", message) for message in messages]

    @cached_property
    def spamassassin(self) -> dict[str, list[bytes]]:
        return {label: self._read_messages(f"spamassassin/*{label}*/*") for label in LABELS}

    def _read_originals(self, collection: str, label: str) -> list[bytes]:
        if collection == "today":
            return self._read_messages(f"today/{label}/*")
        if collection in ("ccert", "enron"):
            return self._read_messages(f"bench/{collection}*/{label}/*")
        messages = self.spamassassin[label]
        if collection == "html":
            return [message for message in messages if b"text/html" in message]
        return messages[::10] if collection == "tenth" else messages

    def _generate_messages(self, collection: str, label: str) -> Iterator[bytes]:
        """Yield the originals, and then copies that have other Message-IDs and rare words."""
        if collection == "distributed":
            messages = list(self._generate_messages("large", label))
            for copy_index in range(_COPY_COUNTS["distributed"] // _COPY_COUNTS["large"]):
                for index, message in enumerate(messages):
                    yield _set_unique_message_id(message, copy_index, index)
            return
        originals = {each: self._read_originals(collection, each) for each in LABELS}
        yield from originals[label]
        if collection in _COPY_COUNTS:
            rare_words = _find_rare_words(originals["ham"] + originals["spam"], max_frequency=20)
            for copy_index in range(1, _COPY_COUNTS[collection]):
                for index, message in enumerate(originals[label]):
                    copy = _rotate_rare_words(message, copy_index, rare_words)
                    yield _set_unique_message_id(copy, copy_index, index)

    def count_messages(self, collection: str) -> int:
        original_count = sum(len(self._read_originals(collection, label)) for label in LABELS)
        return original_count * _COPY_COUNTS.get(collection, 1)

    def get_mbox(self, collection: str, label: str) -> Path:
        path = self.directory / f"{collection}-{label}.mbox"
        if not path.exists():
            with _create_atomically(path) as temporary_path:
                write_mbox(temporary_path, self._generate_messages(collection, label))
        return path

    def get_maildir(self, collection: str, label: str) -> Path:
        path = self.directory / f"{collection}-{label}"
        if not path.exists():
            with _create_atomically(path) as temporary_path:
                for name in ("cur", "new", "tmp"):
                    (temporary_path / name).mkdir(parents=True, exist_ok=True)
                for index, message in enumerate(self._generate_messages(collection, label)):
                    (temporary_path / "cur" / f"{index}.example:2,S").write_bytes(message)
        return path

    def get_sources(self, collection: str, is_maildir: bool = False) -> list[str]:
        """Return the paths of a collection's ham and spam, quoted for the shell."""
        get_source = self.get_maildir if is_maildir else self.get_mbox
        return [quote_path(get_source(collection, label)) for label in LABELS]

    def get_label_options(self, collection: str, is_maildir: bool = False) -> str:
        return "--ham {} --spam {}".format(*self.get_sources(collection, is_maildir))

    def _generate_short_rows(self) -> Iterator[tuple[str, str]]:
        """Yield distinct texts and their labels. Each joins halves of two SMS of one class."""
        texts = {
            label: [path.read_bytes() for path in sorted(self.corpora.glob(f"bench/sms/{label}/*"))]
            for label in LABELS
        }
        rare_words = _find_rare_words(texts["ham"] + texts["spam"], max_frequency=2)
        examples = [(text.split(), label) for label in LABELS for text in texts[label]]
        generator, seen = random.Random(0), set()
        while True:
            first, label = generator.choice(examples)
            second = generator.choice(texts[label]).split()
            joined = b" ".join(first[: len(first) // 2] + second[len(second) // 2 :])
            rotated = _rotate_rare_words(joined, generator.randrange(26), rare_words)
            text = rotated.decode(errors="replace")
            if text and text not in seen:
                seen.add(text)
                yield text, label

    def get_table(self, row_count: int, class_count: int = 2) -> Path:
        """Return a CSV of short texts. With over two classes, the last word implies the class."""
        path = self.directory / f"rows-{row_count}-classes-{class_count}.csv"
        if path.exists():
            return path
        with (
            _create_atomically(path) as temporary_path,
            temporary_path.open("w", encoding="utf-8") as file,
        ):
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(("text", "label"))
            for index, (text, label) in enumerate(islice(self._generate_short_rows(), row_count)):
                if class_count > 2:
                    text, label = f"{text} w{index % (3 * class_count)}", f"c{index % class_count}"
                writer.writerow((text, label))
        return path
