"""Walk a directory tree, on disk or in an archive, and give each file its label context."""

import os
import re
import stat
from collections.abc import Iterator
from typing import IO, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from ..errors import SourceError
from ..labels.names import SPAM
from ..labels.policy import FOLDER_LABELS, FolderKind
from ..mail.detection import MailEvidence, is_mail
from .batch import SkippedInput
from .folders import (
    MAILDIR_SUBDIRECTORIES,
    UNLABELLED_KINDS,
    LabelContext,
    get_name_kind,
    is_archive_folder,
    split_folder_path,
)
from .paths import ExcludedFiles
from .statistics import DELETED, NOT_MAIL
from .store_flags import has_deleted_name, parse_dovecot_keywords, parse_maildir_flags

# What a tree needs, beyond the path, to open one of its files.
Handle = TypeVar("Handle")
# A file's size and modification time, which show whether another process sees the same file.
FileState: TypeAlias = tuple[int, int]

# An explicit buffer size saves `open` two system calls for each file.
_BUFFER_BYTES = 8192
_HEADER_SAMPLE_BYTES = 4096
_KEYWORDS_FILE, _MAX_KEYWORDS_BYTES = "dovecot-keywords", 1 << 16
_PROTON_LABELS_FILE = "labels.json"
_METADATA_NAMES = frozenset(
    "readme license thumbs.db desktop.ini subscriptions maildirfolder maildirsize cmds "
    "msgfilterrules.dat popstate.dat filterlog.html junklog.html table_of_contents info.plist "
    "nstmp".split()
)
_METADATA_PREFIXES = (".", "dovecot.", "dovecot-", "courier", "cyrus.", "readme.", "license.")
_METADATA_SUFFIXES = tuple(
    ".msf .lock .sqlite .sieve .svbin ~ .emlxpart .cmeta .ev-summary .ibex.index "
    ".ibex.index.data .metadata.json".split()
)
_METADATA_DIRECTORY = re.compile(r"__MACOSX|__pycache__|courier(?:imap\w+|\.\w+)|.*\.mozmsgs")
_SPLIT_OR_YEAR = re.compile(
    r"(?i).*(?<![a-z])(?:train(?:ing)?|test|dev|val(?:id\w*)?|(?:19|20)\d\d)\b.*"
)
# Mail programs use the English names on disk, whatever language they display.
_STANDARD_MAILBOX_NAMES = "INBOX Inbox inbox INBOX.mbox Inbox.mbox Trash Sent Drafts".split()


class Listing(NamedTuple, Generic[Handle]):
    """The entries of a directory. A file that must not be opened has the handle None."""

    files: dict[str, Handle | None]
    subdirectories: list[str]

    @property
    def is_maildir(self) -> bool:
        """Whether the directory has the subdirectories of a Maildir."""
        names = self.subdirectories
        return "cur" in names or ("new" in names and "tmp" in names)

    @property
    def has_standard_mailbox(self) -> bool:
        """Whether an entry has a name such as `Inbox`, so that a mail program maintains it."""
        return any(n in self.files or n in self.subdirectories for n in _STANDARD_MAILBOX_NAMES)

    @property
    def is_olm_export(self) -> bool:
        """Whether it is the root of an export of Outlook for Mac, or of one account in that."""
        names = set(self.subdirectories)
        is_root = "Categories.xml" in self.files and not names.isdisjoint(("Accounts", "Local"))
        return is_root or "com.microsoft.__Messages" in names

    @property
    def is_proton_export(self) -> bool:
        """Whether it holds the messages of all Proton mailboxes, with a JSON file beside each."""
        names = self.files
        return _PROTON_LABELS_FILE in names and any(n.endswith(".metadata.json") for n in names)


class FileTree(Protocol[Handle]):
    """Directories on disk or in an archive. Every path starts with the name of the source."""

    def list_directory(self, path: str) -> Listing[Handle]:
        """Return the entries of the directory at `path`."""

    def open_file(self, path: str, handle: Handle) -> IO[bytes]:
        """Open the file at `path`, whose listing gave it `handle`."""


class SourceFile(NamedTuple):
    """A file to read.

    path: also the name of its message, or the prefix of the names of its messages.
    basename: indicates its format and, for a mailbox, a table or an archive, its label.
    context: that of the directory that contains it.
    in_maildir: it is in `cur` or `new`, so it is one message whatever its contents.
    is_source: the user named it.
    in_mail_store: it is among the mailboxes of a mail program.
    """

    path: str
    basename: str
    context: LabelContext
    in_maildir: bool = False
    is_source: bool = False
    in_mail_store: bool = False

    @classmethod
    def from_source_path(cls, path: str, context: LabelContext) -> "SourceFile":
        """Describe a file that the user named, with the context of its directory."""
        directory, basename = os.path.split(os.path.abspath(path))
        in_maildir = os.path.basename(directory) in MAILDIR_SUBDIRECTORIES
        folder_path = os.path.dirname(directory) if in_maildir else directory
        context = context.enter_source(os.path.basename(folder_path))
        in_mail_store = not in_maildir and _is_in_mail_store(path)
        context = context._replace(in_account=in_mail_store)
        return cls(path, basename, context, is_source=True, in_mail_store=in_mail_store)

    def get_inner_context(self) -> LabelContext:
        """Return the context of its messages, if it is a mailbox, a table or an archive."""
        enter = self.context.enter_source if self.is_source else self.context.enter_folder
        return enter(self.basename, self.in_mail_store)


class Directory(NamedTuple):
    """The fields of `SourceFile` that all the files of one directory share.

    keywords: what the letters in the file names of a Maildir mean.
    """

    path: str
    context: LabelContext
    in_maildir: bool
    in_mail_store: bool
    keywords: tuple[tuple[str, bytes], ...] = ()

    def get_file(self, name: str, is_openable: bool = True) -> SourceFile | SkippedInput:
        """Return the file `name`, or the reason why it is not read."""
        if not is_openable or _is_metadata_file(name):
            return SkippedInput(NOT_MAIL, self.context._replace(folder=""))
        if has_deleted_name(name):
            return SkippedInput(DELETED, self.context)
        path, context = f"{self.path}/{name}", self.context
        if self.in_maildir:
            flags = parse_maildir_flags(name, self.path.endswith("new"), self.keywords)
            context = context._replace(flags=flags)
        return SourceFile(path, name, context, self.in_maildir, False, self.in_mail_store)


def _is_metadata_file(name: str) -> bool:
    name = name.lower()
    return (
        (name.startswith(_METADATA_PREFIXES) and not name.endswith((".eml", ".mbox")))
        or name.startswith("._")
        or name.endswith(_METADATA_SUFFIXES)
        or name in _METADATA_NAMES
    )


def walk_tree(
    tree: FileTree[Handle],
    root: str,
    context: LabelContext,
    labelled_only: bool,
    root_is_inbox: bool = False,
) -> Iterator[tuple[Directory, list[tuple[str, Handle | None]]] | SkippedInput]:
    """Yield each directory under `root` with its files, depth first and sorted by name.

    context: the label context inside `root`.
    labelled_only: refuse an export whose labels cannot be read.
    root_is_inbox: if `root` is a Maildir, its `cur` and `new` hold the inbox.
    """
    stack = [(root, context._replace(folder=root), root_is_inbox)]
    # The Maildir of each `cur` and `new`.
    maildirs = {}
    if os.path.basename(root) in MAILDIR_SUBDIRECTORIES:
        maildirs[root] = os.path.dirname(root) or "."
    while stack:
        path, context, is_inbox = stack.pop()
        try:
            listing = tree.list_directory(path)
        except OSError as error:
            yield SkippedInput("unreadable", context, f"{path}: {error.strerror}")
            continue
        if unsupported := _find_unsupported_export(listing, labelled_only):
            reason, advice = unsupported
            if path == root:
                raise SourceError(f"{path}: {reason}; {advice}")
            yield SkippedInput(reason, context, f"{path}: {reason}; {advice}")
            continue
        if listing.is_proton_export:
            listing.files[_PROTON_LABELS_FILE] = None
        names = [n for n in sorted(listing.subdirectories) if _is_walked(tree, path, n, listing)]
        in_maildir = path in maildirs and not names
        if listing.is_maildir:
            maildirs |= {f"{path}/{name}": path for name in MAILDIR_SUBDIRECTORIES}
            context = context._replace(folder=path)
        is_inbox = listing.is_maildir and (is_inbox or _is_maildir_root(path, names))
        if path == root and context.any_class and context.is_unlabelled and not names:
            context = context._replace(topic=os.path.basename(os.path.abspath(path)))
        if context.detect_topics and len(names) > 1:
            any_class = context.any_class or _has_topic_subdirectories(tree, path, names)
            context = context._replace(any_class=any_class, detect_topics=False)
        in_mail_store = listing.is_maildir or (not in_maildir and listing.has_standard_mailbox)
        if is_inbox or (in_mail_store and not listing.is_maildir):
            context = context.enter_account(os.path.basename(path))
        if listing.is_maildir and not is_inbox:
            context = context.enter_mailbox()
        context, child_contexts = context.label_subdirectories(names, is_inbox, in_mail_store)
        keywords = _read_keywords(tree, maildirs[path]) if in_maildir else ()
        directory = Directory(path, context, in_maildir, in_mail_store, keywords)
        yield directory, sorted(listing.files.items())
        for name, child_context in reversed(child_contexts.items()):
            is_reported = path == root or child_context != context or name.endswith(".mbox")
            if is_reported and not (listing.is_maildir and name in MAILDIR_SUBDIRECTORIES):
                child_context = child_context._replace(folder=f"{path}/{name}")
            stack.append((f"{path}/{name}", child_context, False))


def _find_unsupported_export(
    listing: Listing[Handle], labelled_only: bool
) -> tuple[str, str] | None:
    """Return why the directory of `listing` cannot be read and what the user can do, or None."""
    if listing.is_olm_export:
        return "Outlook's OLM cannot be read", "convert it to mbox, or read the account over IMAP"
    if labelled_only and listing.is_proton_export:
        return (
            "the labels of Proton Mail's export cannot be read",
            "read the account over IMAP with Proton Mail Bridge, or move the .eml files into "
            "directories named spam and ham",
        )
    return None


def _read_keywords(tree: FileTree[Handle], maildir: str) -> tuple[tuple[str, bytes], ...]:
    try:
        if (handle := tree.list_directory(maildir).files.get(_KEYWORDS_FILE)) is None:
            return ()
        with tree.open_file(f"{maildir}/{_KEYWORDS_FILE}", handle) as stream:
            return parse_dovecot_keywords(stream.read(_MAX_KEYWORDS_BYTES))
    except OSError:
        return ()


def _is_maildir_root(path: str, subdirectories: list[str]) -> bool:
    """Return whether the Maildir at `path` is the top folder of an account."""
    kinds = {get_name_kind(split_folder_path(name)[-1]) for name in subdirectories}
    return (
        os.path.basename(path).lower() in ("maildir", ".maildir")
        or any(name.startswith(".") for name in subdirectories)
        or not kinds.isdisjoint(UNLABELLED_KINDS)
        or SPAM in map(FOLDER_LABELS.get, kinds)
    )


def _is_walked(tree: FileTree[Handle], path: str, name: str, parent: Listing[Handle]) -> bool:
    """Return whether the subdirectory `name` of `path` may hold messages."""
    if name.startswith("."):
        try:
            children = tree.list_directory(f"{path}/{name}").subdirectories
        except OSError:
            return False
        return any(child in children for child in MAILDIR_SUBDIRECTORIES)
    # Apple Mail stores attachments in a directory beside the messages.
    if name == "Attachments" and ("Messages" in parent.subdirectories or ".mbox/" in path):
        return False
    is_undelivered = name == "tmp" and parent.is_maildir
    return not (is_undelivered or _METADATA_DIRECTORY.fullmatch(name))


def _has_topic_subdirectories(tree: FileTree[Handle], path: str, names: list[str]) -> bool:
    """Return whether the subdirectories `names` hold texts, and are not mail folders or splits."""
    for name in names:
        is_mail_folder = get_name_kind(name) is not FolderKind.UNKNOWN or is_archive_folder(name)
        if is_mail_folder or name in MAILDIR_SUBDIRECTORIES or _SPLIT_OR_YEAR.fullmatch(name):
            return False
    try:
        return all(_is_text_directory(tree, f"{path}/{name}") for name in names)
    except OSError:
        return False


def _is_text_directory(tree: FileTree[Handle], path: str) -> bool:
    """Return whether `path` has no visible subdirectory, and its first file is not mail."""
    listing = tree.list_directory(path)
    if any(not name.startswith(".") for name in listing.subdirectories):
        return False
    for name, handle in sorted(listing.files.items()):
        if handle is not None and not _is_metadata_file(name):
            with tree.open_file(f"{path}/{name}", handle) as stream:
                head = stream.read(_HEADER_SAMPLE_BYTES)
            return not (name.endswith((".eml", ".emlx")) or is_mail(head, MailEvidence.RECIPIENT))
    return True


def open_disk_file(path: str) -> IO[bytes]:
    """Open the file at `path` for reading."""
    return open(path, "rb", buffering=_BUFFER_BYTES)


class DiskTree:
    """The `FileTree` of the file system. It follows symbolic links, except those to an ancestor."""

    def __init__(self, excluded_files: ExcludedFiles) -> None:
        self._is_excluded = excluded_files.is_excluded

    def list_directory(self, path: str) -> Listing[FileState]:
        listing: Listing[FileState] = Listing({}, [])
        with os.scandir(path or "/") as entries:
            for entry in entries:
                try:
                    status = entry.stat()
                except OSError:
                    # A dangling link is listed, so that it is reported as unreadable.
                    listing.files[entry.name] = 0, 0
                    continue
                is_file = stat.S_ISREG(status.st_mode)
                if is_file and not self._is_excluded(entry.path, entry.name, status):
                    listing.files[entry.name] = status.st_size, status.st_mtime_ns
                elif not stat.S_ISDIR(status.st_mode):
                    listing.files[entry.name] = None
                elif not (entry.is_symlink() and _is_link_to_ancestor(entry.path)):
                    listing.subdirectories.append(entry.name)
        return listing

    def open_file(self, path: str, handle: FileState) -> IO[bytes]:
        return open_disk_file(path)


def _is_link_to_ancestor(link_path: str) -> bool:
    from pathlib import Path

    target = os.path.realpath(link_path) + os.sep
    parents = Path(link_path).absolute().parents
    return any((os.path.realpath(parent) + os.sep).startswith(target) for parent in parents)


def _is_maildir(path: str) -> bool:
    return os.path.isdir(os.path.join(path, "cur"))


def _is_in_mail_store(path: str) -> bool:
    """Return whether the directory or mailbox at `path` is one folder of a mail account."""
    parent = os.path.dirname(os.path.abspath(path))
    markers = [os.path.join(parent, name) for name in ("cur", "INBOX", "Inbox", "inbox")]
    return any(map(os.path.exists, [*markers, os.path.join(path, "maildirfolder")]))


def enter_source_directory(path: str, context: LabelContext) -> tuple[LabelContext, bool]:
    """Return `context` and `root_is_inbox` for `walk_tree`, for a directory that the user named."""
    path = os.path.abspath(path)
    parent, name = os.path.split(path)
    if name in MAILDIR_SUBDIRECTORIES:
        context, is_inbox = enter_source_directory(parent, context)
        if not _is_maildir(parent):
            return context, False
        return context.enter_inbox() if is_inbox else context.enter_mailbox(), False
    is_hidden = name.startswith(".") and name.lower() not in (".maildir", ".mail")
    is_subfolder = _is_in_mail_store(path)
    is_unknown = LabelContext().enter_folder(name, in_mail_store=True).is_unlabelled
    context = context._replace(in_account=is_subfolder)
    context = context.enter_source(name, is_subfolder or _is_maildir(path))
    return context, is_unknown and not (is_subfolder or is_hidden or context.is_sent_source)
