"""Derive the label of a message from the names of the mail folders that contain it."""

import base64
import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from ..labels import folder_names
from ..labels.names import HAM, SPAM
from ..labels.policy import (
    FOLDER_LABELS,
    UNSUPPORTED_LABELS,
    FolderKind,
    LabelOrigin,
    MessageFlags,
    label_message,
)

# The subdirectories of a Maildir that hold delivered messages.
MAILDIR_SUBDIRECTORIES = ("cur", "new")
NO_LABEL = "no label"
# Comma-separated. A name that is listed twice has the later kind.
NAMES_BY_KIND = {
    FolderKind.JUNK: folder_names.SPAM,
    FolderKind.SPAM: folder_names.SORTED_SPAM,
    FolderKind.HAM: folder_names.NOT_SPAM,
    FolderKind.INBOX: folder_names.INBOX,
    FolderKind.SENT: folder_names.SENT,
    FolderKind.EXCLUDED: ",".join(
        (folder_names.TRASH, folder_names.OUTBOX_AND_CHATS, folder_names.DRAFTS)
    ),
}
# The kinds whose messages have no label, whatever their subfolders are named.
UNLABELLED_KINDS = (FolderKind.SENT, FolderKind.EXCLUDED)
_KINDS_BY_LABEL = {HAM: FolderKind.HAM, SPAM: FolderKind.SPAM}
# The kinds that are different for a mailbox of an account.
_MAILBOX_KINDS = {
    FolderKind.UNKNOWN: FolderKind.PERSONAL,
    FolderKind.HAM: FolderKind.PERSONAL,
    FolderKind.SPAM: FolderKind.JUNK,
}
_IGNORED_WORDS = frozenset(
    "easy hard e mail mails email emails messages items folder box train training test old new "
    "mbox mbx gz bz xz zst tgz tar zip txt csv tsv jsonl sbd".split()
)


def decode_folder_name(name: str) -> str:
    """Decode the modified UTF-7 of RFC 3501, section 5.1.3. An invalid `name` is left unchanged."""

    def decode_match(match: re.Match[str]) -> str:
        return base64.b64decode(match[1] + "===", "+,").decode("utf-16-be") or "&"

    try:
        return re.sub(r"&([A-Za-z0-9+,]*)-", decode_match, name)
    except ValueError:
        return name


def split_folder_path(filename: str) -> list[str]:
    """Return the decoded folder path that `filename` encodes: `.Lists.Old` has two components."""
    name = decode_folder_name(filename)
    is_path = name.lower().startswith((".", "inbox.", "[gmail].", "[google mail]."))
    return name.lstrip(".").split(".") if is_path else [name]


def _normalize_name(name: str) -> str:
    """Return the words of `name` without case, width, accents, digits or `_IGNORED_WORDS`."""
    name = unicodedata.normalize("NFKD", name.casefold())
    if not name.isascii():
        name = "".join(c for c in name if not unicodedata.category(c).startswith("M"))
    return " ".join(word for word in re.findall(r"[^\W\d_]+", name) if word not in _IGNORED_WORDS)


@cache
def _normalize_name_list(names: str) -> frozenset[str]:
    return frozenset(map(_normalize_name, names.split(",")))


def _is_listed(name: str, names: str) -> bool:
    return _normalize_name(name) in _normalize_name_list(names)


@cache
def _build_kind_index() -> dict[str, FolderKind]:
    return {
        name: kind for kind, names in NAMES_BY_KIND.items() for name in _normalize_name_list(names)
    }


@cache
def _compile_suspect_pattern() -> re.Pattern[str]:
    stems, words = (
        "|".join(_normalize_name_list(names))
        for names in (folder_names.JUNK_STEMS, folder_names.JUNK_WORDS)
    )
    prefixes = folder_names.JUNK_WORD_PREFIXES.replace(",", "|")
    suffixes = folder_names.JUNK_WORD_SUFFIXES.replace(",", "|")
    return re.compile(rf"{stems}|\b(?:{prefixes})?(?:{words})(?:{suffixes})?\b")


@lru_cache(maxsize=4096)
def get_name_kind(name: str) -> FolderKind:
    """Return the kind of one decoded `name`. `Junk E-mail` is JUNK; `Spam research` is SUSPECT."""
    key = _normalize_name(name)
    if kind := _build_kind_index().get(key):
        return kind
    words = _normalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    is_suspect = _compile_suspect_pattern().search(words)
    return FolderKind.SUSPECT if is_suspect else FolderKind.UNKNOWN


def is_archive_folder(name: str) -> bool:
    """Return whether `name` means "Archive" in any known language."""
    return _is_listed(name, folder_names.ARCHIVE)


def _is_ham_beside_spam(name: str) -> bool:
    return _is_listed(name, folder_names.HAM_BESIDE_SPAM)


def _get_subfolder_kind(parent: FolderKind, name: str, in_mail_store: bool) -> FolderKind:
    kind = get_name_kind(name)
    is_in_spam = FOLDER_LABELS.get(parent) == SPAM
    # A deleted folder keeps its name inside the trash.
    if parent is FolderKind.EXCLUDED or (is_in_spam and kind is FolderKind.SUSPECT):
        return parent
    if parent is FolderKind.SENT:
        return parent if kind in (parent, FolderKind.UNKNOWN) else FolderKind.EXCLUDED
    if kind is FolderKind.SENT and (is_in_spam or parent is FolderKind.SUSPECT):
        return FolderKind.EXCLUDED
    if kind is not FolderKind.UNKNOWN:
        return kind
    is_archive = parent is FolderKind.UNKNOWN and is_archive_folder(name)
    is_in_inbox = parent is FolderKind.INBOX and name not in MAILDIR_SUBDIRECTORIES
    return FolderKind.PERSONAL if in_mail_store and (is_archive or is_in_inbox) else parent


def get_folder_kind(name: str, delimiter: str = "/") -> FolderKind:
    """Return the kind of a mailbox of an account.

    name: the decoded path, such as `INBOX.Trash`. An unknown component has its parent's kind.
    delimiter: the separator of the path's components, or "" if there is none.
    """
    kind = FolderKind.UNKNOWN
    for component in name.split(delimiter) if delimiter else [name]:
        kind = _get_subfolder_kind(kind, component, in_mail_store=True)
    return _MAILBOX_KINDS.get(kind, kind)


def parse_gmail_labels(labels: str) -> tuple[FolderKind, bool]:
    """Return the folder kind that Google Takeout's `labels` imply, and whether they mean read."""
    names = labels.split(",")
    is_read = not any(_is_listed(name, folder_names.UNREAD) for name in names)
    kinds = set(map(get_name_kind, names))
    folder_labels = set(map(FOLDER_LABELS.get, kinds))
    if SPAM in folder_labels:
        # Gmail never combines its spam label with the inbox, so this label is the user's own.
        return FolderKind.SUSPECT if HAM in folder_labels else FolderKind.JUNK, is_read
    is_trash = any(_is_listed(name, folder_names.TRASH) for name in names)
    if is_trash or (FolderKind.EXCLUDED in kinds and HAM not in folder_labels):
        return FolderKind.EXCLUDED, is_read
    if FolderKind.SENT in kinds and HAM not in folder_labels:
        return FolderKind.SENT, is_read
    return FolderKind.INBOX if FolderKind.INBOX in kinds else FolderKind.PERSONAL, is_read


class ResolvedLabel(NamedTuple):
    """A message's `label` and its `origin`, or None and the `reason` to report."""

    label: str | None
    reason: str
    origin: LabelOrigin = LabelOrigin.DIRECTORY


class LabelContext(NamedTuple):
    """Everything that determines the label of the messages at one position in a source.

    source_index: the position of the source among those of the run.
    explicit_label: the label that the user gave the source, with `spam=` or `ham=`.
    kind: what the names of the enclosing folders imply.
    topic: the class named by a directory or a table cell, if it is neither spam nor ham.
    folder: the name under which the messages are counted.
    any_class: subdirectory names are classes.
    detect_topics: subdirectory names are classes if they are clearly topics.
    include_excluded: trash, sent mail and drafts get `explicit_label` too.
    in_account: a mail program maintains an enclosing directory.
    is_sent_source: the user gave the source with `sent=`, so nothing in it has a label.
    reads_sent: sent mail is read for the sender rules.
    flags: those of one message.
    """

    source_index: int = 0
    explicit_label: str | None = None
    kind: FolderKind = FolderKind.UNKNOWN
    topic: str | None = None
    folder: str = ""
    any_class: bool = False
    detect_topics: bool = False
    include_excluded: bool = False
    in_account: bool = False
    is_sent_source: bool = False
    reads_sent: bool = False
    flags: MessageFlags = MessageFlags()

    @property
    def is_unlabelled(self) -> bool:
        """Whether nothing is known about the class."""
        return self.kind is FolderKind.UNKNOWN and not (self.explicit_label or self.topic)

    @property
    def is_sent_mail(self) -> bool:
        """Whether a message in this context is to be read as one that the user sent."""
        return self.reads_sent and self.kind is FolderKind.SENT and not self.include_excluded

    def resolve_label(self) -> ResolvedLabel:
        """Return the label of a message in this context."""
        kind, explicit = self.kind, self.explicit_label
        if self.is_sent_source:
            return ResolvedLabel(None, "not sent mail")
        if kind is FolderKind.UNKNOWN:
            return ResolvedLabel(explicit or self.topic, NO_LABEL)
        if kind in UNLABELLED_KINDS:
            return ResolvedLabel(
                explicit if self.include_excluded else None, "trash, sent or drafts"
            )
        if kind is FolderKind.SUSPECT:
            return ResolvedLabel(SPAM if explicit == SPAM else None, "name suggests junk")
        if explicit:
            filed = FOLDER_LABELS[kind]
            return ResolvedLabel(explicit if explicit == filed else None, f"filed as {filed}")
        label, origin = label_message(kind, self.flags)
        return ResolvedLabel(label, "" if label else UNSUPPORTED_LABELS[origin].reason, origin)

    def assign_class(self, class_name: str | None) -> "LabelContext":
        """Return the context of messages that are filed under `class_name`."""
        if kind := _KINDS_BY_LABEL.get(class_name or ""):
            return self._replace(kind=kind, topic=None)
        return self._replace(kind=FolderKind.UNKNOWN, topic=class_name)

    def enter_inbox(self) -> "LabelContext":
        """Return the context inside `cur` or `new` at the top of a Maildir."""
        return self._replace(kind=FolderKind.INBOX) if self.is_unlabelled else self

    def enter_account(self, name: str) -> "LabelContext":
        """Return the context in the directory `name`, which holds mailboxes.

        If a whole account is given as sent mail, only its Sent mailbox counts.
        """
        is_assumed = self.is_sent_source and self.kind is FolderKind.SENT
        is_named_sent = FolderKind.SENT in map(get_name_kind, split_folder_path(name))
        return self.assign_class(None) if is_assumed and not is_named_sent else self

    def enter_mailbox(self) -> "LabelContext":
        """Return this context for a Maildir or an mbox, which in an account always has a label."""
        if not self.in_account or self.explicit_label or self.topic:
            return self
        return self._replace(kind=_MAILBOX_KINDS.get(self.kind, self.kind))

    def enter_folder(self, name: str, in_mail_store: bool = False) -> "LabelContext":
        """Return the context inside the directory, mailbox or archive `name`.

        in_mail_store: a mail program maintains it, so the name "Archive" means ham.
        """
        kind = self.kind
        in_mail_store &= not (self.explicit_label or self.topic)
        for component in split_folder_path(name):
            kind = _get_subfolder_kind(kind, component, in_mail_store)
        # Inside a topic, "trash" or "spam research" is an ordinary subdirectory.
        is_subtopic = self.topic and kind not in FOLDER_LABELS
        return self if kind is self.kind or is_subtopic else self._replace(kind=kind)

    def enter_source(self, name: str, in_mail_store: bool = False) -> "LabelContext":
        """Like `enter_folder`, for a path that the user gave: `explicit_label` overrides `name`."""
        if self.is_sent_source:
            return self
        context = self.enter_folder(name, in_mail_store)
        if self.explicit_label:
            include_excluded = self.explicit_label == SPAM or context.kind in UNLABELLED_KINDS
            return self._replace(include_excluded=include_excluded)
        # A directory named like "spam filter data" often holds mail of both classes.
        return self if context.kind is FolderKind.SUSPECT and not self.in_account else context

    def label_subdirectories(
        self, names: Sequence[str], is_inbox: bool, in_mail_store: bool
    ) -> tuple["LabelContext", dict[str, "LabelContext"]]:
        """Return the context of a directory's own files, and that of each subdirectory in `names`.

        is_inbox: the directory is the root of a Maildir, so `cur` and `new` hold the inbox.
        in_mail_store: a mail program maintains the directory.
        """
        leaf_names = [split_folder_path(name)[-1] for name in names]
        kinds = set(map(get_name_kind, leaf_names))
        labels = set(map(FOLDER_LABELS.get, kinds))
        has_spam, has_ham = SPAM in labels, HAM in labels
        has_both = has_spam and (has_ham or any(map(_is_ham_beside_spam, leaf_names)))
        parent = self.assign_class(None) if has_both and not self.explicit_label else self
        # Beside `ham`, a directory `spam` was sorted by the user, and is no junk folder.
        if in_mail_store and not ("ham" in names and "spam" in names):
            parent = parent._replace(in_account=True)
        names_are_classes = parent.any_class and parent.is_unlabelled
        has_mail_folders = in_mail_store or has_spam or has_ham
        contexts = {}
        for name in names:
            context = parent.enter_folder(name, in_mail_store)
            is_unknown = context.kind in (FolderKind.UNKNOWN, FolderKind.SUSPECT)
            if is_inbox and name in MAILDIR_SUBDIRECTORIES:
                context = parent.enter_inbox()
            elif has_spam and _is_ham_beside_spam(name):
                context = parent.assign_class(HAM)
            elif names_are_classes and (is_unknown or not has_mail_folders):
                context = parent._replace(topic=decode_folder_name(name).lstrip("."))
            contexts[name] = context
        return parent, contexts


def get_label_for_move(folder: str) -> str | None:
    """Return the label of a message that was moved to `folder`, or None if the move implies none.

    A move to one of the user's own folders implies ham. A move to the trash implies nothing.

    folder: an IMAP folder name, such as `INBOX.Trash`.
    """
    kind = get_folder_kind(decode_folder_name(folder), "/" if "/" in folder else ".")
    return FOLDER_LABELS.get(kind)
