"""The labelling policy: what a folder and its flags say about a message, and which label wins.

`train`, `sweep`, `--moved-to`, `merge`, `import` and `prune` all decide by these functions.
"""

import zlib
from collections.abc import Iterable
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from .names import HAM, SPAM


class FolderKind(Enum):
    """What a folder is used for."""

    # Directories that a user has sorted into the two classes.
    HAM = auto()
    SPAM = auto()
    # The mailboxes of an account. PERSONAL is the archive, or one that the user created.
    INBOX = auto()
    PERSONAL = auto()
    JUNK = auto()
    # It has no label, but shows whom the user writes to.
    SENT = auto()
    # Trash, drafts, the outbox and chats.
    EXCLUDED = auto()
    # Its name suggests that it may hold spam.
    SUSPECT = auto()
    UNKNOWN = auto()


class LabelOrigin(IntEnum):
    """Where a label came from. Models store the first four values."""

    DIRECTORY = 0  # a sorted directory, a table, `--spam` or `--ham`
    PROGRAM = 1  # a caller that passed many messages
    CORRECTION = 2  # a user who labelled this one message, or moved it into or out of junk
    KEYWORD = 3  # `$Junk` or `$NotJunk`
    MAILBOX = 4  # the mailbox that holds the message
    CONTRARY_KEYWORD = 5  # a keyword that contradicts that mailbox
    # The reasons why a mailbox is no evidence for a message.
    UNREAD = 6
    OWN_VERDICT = 7
    JUNK_FLAG = 8

    @property
    def is_evidence(self) -> bool:
        """Whether a label of this origin may be learned."""
        return self not in UNSUPPORTED_LABELS


class UnsupportedLabel(NamedTuple):
    """The `label` that a mailbox cannot give a message, and how that is counted and reported."""

    label: str
    outcome: str
    reason: str


UNSUPPORTED_LABELS: dict[int, UnsupportedLabel] = {
    LabelOrigin.UNREAD: UnsupportedLabel(HAM, "unread", "unread"),
    LabelOrigin.OWN_VERDICT: UnsupportedLabel(SPAM, "own_verdict", "spamnb's own verdict"),
    LabelOrigin.JUNK_FLAG: UnsupportedLabel(HAM, "flagged", "flagged as junk"),
}
FOLDER_LABELS = {
    FolderKind.HAM: HAM,
    FolderKind.INBOX: HAM,
    FolderKind.PERSONAL: HAM,
    FolderKind.SPAM: SPAM,
    FolderKind.JUNK: SPAM,
}
MAILBOX_KINDS = (FolderKind.INBOX, FolderKind.PERSONAL, FolderKind.JUNK)
# Both are indexed by `LabelOrigin`.
RANKS = (1, 1, 3, 2, 1, 2, 0, 0, 0)
STORED_ORIGINS = (0, 1, 2, 3, 0, 3, 0, 0, 0)

_NOT_JUNK_KEYWORDS = frozenset((b"$notjunk", b"notjunk", b"nonjunk"))


class MessageFlags(NamedTuple):
    """What a mail store records about a message. The defaults suit a store that records nothing.

    keyword_label: the label that `$Junk` or `$NotJunk` gives it.
    has_junk_flag: a mail client's own filter has flagged it.
    has_own_verdict: spamnb classified it as spam.
    """

    is_read: bool = True
    keyword_label: str | None = None
    has_junk_flag: bool = False
    has_own_verdict: bool = False

    @classmethod
    def from_imap_flags(cls, flags: Iterable[bytes]) -> "MessageFlags":
        """Interpret IMAP system `flags` and keywords. `$Junk` and `$NotJunk` cancel each other."""
        names = {flag.lower() for flag in flags}
        is_junk, is_not_junk = b"$junk" in names, b"$notjunk" in names
        return cls(
            is_read=b"\\seen" in names or b"\\answered" in names,
            keyword_label=None if is_junk == is_not_junk else SPAM if is_junk else HAM,
            # Thunderbird's filter sets `Junk` and `NonJunk` by itself, so they are not labels.
            has_junk_flag=b"junk" in names and names.isdisjoint(_NOT_JUNK_KEYWORDS),
        )


def label_message(kind: FolderKind, flags: MessageFlags) -> tuple[str | None, LabelOrigin]:
    """Return the label of a message with `flags` in a folder of this `kind`, and its origin.

    The label is None if there is no evidence for one.
    """
    label = FOLDER_LABELS.get(kind)
    if kind not in MAILBOX_KINDS:
        return label, LabelOrigin.DIRECTORY
    if keyword_label := flags.keyword_label:
        is_contrary = keyword_label != label
        return keyword_label, LabelOrigin.CONTRARY_KEYWORD if is_contrary else LabelOrigin.KEYWORD
    if kind is FolderKind.JUNK:
        return (
            (None, LabelOrigin.OWN_VERDICT)
            if flags.has_own_verdict
            else (SPAM, LabelOrigin.MAILBOX)
        )
    if flags.has_junk_flag:
        return None, LabelOrigin.JUNK_FLAG
    # A delivery rule may file our spam in a mailbox of any name.
    if not flags.is_read and (kind is FolderKind.INBOX or flags.has_own_verdict):
        return None, LabelOrigin.UNREAD
    return HAM, LabelOrigin.MAILBOX


def get_rank(origin: int) -> int:
    """Return the rank of a `LabelOrigin`. A label yields only to one of at least its own rank."""
    return RANKS[origin]


class Evidence(NamedTuple):
    """A message's `label`, with the Unix `time` when it was given and its `LabelOrigin`.

    location: where training last found the message, from `encode_location`, or 0 if unknown.
    """

    label: str
    time: float
    origin: int
    location: int = 0


def compute_source_key(paths: Iterable[str]) -> int:
    """Return a positive number of 30 bits that is equal for runs that read the same `paths`."""
    return zlib.crc32("\0".join(sorted(paths)).encode(errors="replace")) >> 2 or 1


def encode_location(source_key: int, label: str, origin: int) -> int:
    """Return the location of a message that the sources `source_key` gave `label` by `origin`.

    Its lowest bit is whether the folder is one of spam. Only two locations with the same
    `source_key` show a move, because different sources may simply disagree.
    """
    if not source_key or label not in (HAM, SPAM) or origin == LabelOrigin.CORRECTION:
        return 0
    return source_key << 1 | ((label == SPAM) != (origin == LabelOrigin.CONTRARY_KEYWORD))


def choose_evidence(first: Evidence, second: Evidence) -> Evidence:
    """Return the one of higher rank or, among equals, the newer. In a tie it is the `second`."""
    older, newer = (first, second) if first.time <= second.time else (second, first)
    # A program states its labels as deliberately as a user does, but for no single message.
    is_relabelled = newer.origin == LabelOrigin.PROGRAM and newer.label != older.label
    return newer if is_relabelled or RANKS[newer.origin] >= RANKS[older.origin] else older


def update_evidence(stored: Evidence, found: Evidence) -> Evidence:
    """Return what a model holds for a message, after training has `found` it again."""
    # The clock may have been set back.
    time, location = max(found.time, stored.time), found.location
    if stored.location ^ location == 1:
        return Evidence(SPAM if location & 1 else HAM, time, LabelOrigin.CORRECTION, location)
    is_repeated = (
        found.label == stored.label
        and found.origin != LabelOrigin.CORRECTION
        and RANKS[found.origin] <= RANKS[stored.origin]
    )
    if not is_repeated:
        stored = choose_evidence(stored, Evidence(found.label, time, found.origin))
    return Evidence(stored.label, stored.time, STORED_ORIGINS[stored.origin], location)
