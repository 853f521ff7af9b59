"""Determine the kind of each IMAP folder, from its special-use flags or else its name."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from ...labels.names import HAM
from ...labels.policy import FOLDER_LABELS, FolderKind
from ..folders import get_folder_kind
from .errors import PermanentImapError

INBOX = "INBOX"

_JUNK_FLAGS = {b"\\junk", b"\\spam"}
# The last three identify virtual folders, which show mail that is stored in other folders.
_EXCLUDED_FLAGS = {b"\\trash", b"\\drafts", b"\\all", b"\\flagged", b"\\important"}
_UNSELECTABLE_FLAGS = {b"\\noselect", b"\\nonexistent"}
_MAX_LISTED_FOLDERS = 20
# Selects the part of Gmail's All Mail that is in no other folder.
_GMAIL_ARCHIVE_CRITERIA = ("X-GM-RAW", "has:nouserlabels -in:inbox -in:sent -in:drafts -in:chats")


class ImapFolder(NamedTuple):
    """A folder that can hold mail.

    name: its full name, decoded.
    kind: what it is used for.
    has_special_use: whether the server declared its `kind` with a flag.
    depth: the number of its ancestors, not counting the inbox.
    is_own: False if it is in a shared or virtual namespace, or another user's.
    has_all_mail: whether it is the virtual folder that shows every message.
    search_criteria: the search keys that select the messages to which `kind` applies.
    """

    name: str
    kind: FolderKind
    has_special_use: bool
    depth: int
    is_own: bool = True
    has_all_mail: bool = False
    search_criteria: tuple[str, ...] = ()


def parse_folder_list(
    response: Iterable[tuple[tuple[bytes, ...], bytes | None, str]],
    namespaces: Mapping[str, bool],
) -> list[ImapFolder]:
    """Return the selectable folders in a LIST `response` of flags, delimiters and names.

    namespaces: for each namespace prefix, whether it is a personal namespace.
    """
    entries = [
        (name, {flag.lower() for flag in flags}, (delimiter or b"/").decode("latin-1"))
        for flags, delimiter, name in response
    ]
    declared_kinds = {name: kind for name, flags, _ in entries if (kind := _get_flag_kind(flags))}
    folders = []
    for name, flags, delimiter in entries:
        if name.upper() == INBOX:
            folders.append(ImapFolder(INBOX, FolderKind.INBOX, has_special_use=True, depth=0))
        elif not flags & _UNSELECTABLE_FLAGS:
            inherited_kinds = (
                kind
                for ancestor, kind in declared_kinds.items()
                if name.startswith(ancestor + delimiter)
            )
            kind = (
                declared_kinds.get(name)
                or next(inherited_kinds, None)
                or get_folder_kind(name, delimiter)
            )
            depth = name.removeprefix(INBOX + delimiter).count(delimiter)
            is_own = _is_own_folder(name + delimiter, delimiter, namespaces)
            folders.append(
                ImapFolder(name, kind, name in declared_kinds, depth, is_own, b"\\all" in flags)
            )
    return folders


def find_personal_folders(folders: list[ImapFolder], is_gmail: bool) -> list[ImapFolder]:
    """Return the archive and the user's own mailboxes among `folders`, without the inbox.

    is_gmail: the archive is then the part of All Mail that has no label.
    """
    personal_folders = []
    for folder in folders:
        if is_gmail and folder.has_all_mail:
            personal_folders.append(
                folder._replace(kind=FolderKind.PERSONAL, search_criteria=_GMAIL_ARCHIVE_CRITERIA)
            )
        elif folder.is_own and folder.name != INBOX and FOLDER_LABELS.get(folder.kind) == HAM:
            personal_folders.append(folder)
    return personal_folders


def find_sent_folders(folders: list[ImapFolder]) -> list[ImapFolder]:
    """Return the user's own Sent folders among `folders`. Each mail client may have made one."""
    return [folder for folder in folders if folder.is_own and folder.kind is FolderKind.SENT]


def find_junk_folder(
    folders: list[ImapFolder], count_messages: Callable[[str], int], preferred_name: str = ""
) -> str | None:
    """Return the name of the junk folder among `folders`, or None if there is none.

    A special-use flag takes precedence over a name. A name counts only at the top level, or as in
    `[Gmail]/Spam`, because a folder such as `Projects/Spam` may hold ham.

    count_messages: returns the number of messages in a folder. The largest candidate is chosen.
    preferred_name: is chosen regardless of its size and depth, if it is a candidate.
    """
    candidates = [folder for folder in folders if folder.kind is FolderKind.JUNK and folder.is_own]
    for names in (
        [folder.name for folder in candidates if folder.has_special_use],
        [folder.name for folder in candidates if folder.name == preferred_name],
        [folder.name for folder in candidates if folder.depth == 0],
        [folder.name for folder in candidates if folder.depth == 1 and folder.name.startswith("[")],
    ):
        if preferred_name in names:
            return preferred_name
        if names:
            return max(sorted(names), key=count_messages)
    return None


def find_folder_by_name(folders: list[ImapFolder], name: str) -> ImapFolder:
    """Return the folder called `name`, ignoring case if there is no exact match."""
    matches = [folder for folder in folders if folder.name.casefold() == name.casefold()]
    if not matches:
        names = ", ".join(sorted(folder.name for folder in folders)[:_MAX_LISTED_FOLDERS])
        raise PermanentImapError(f"the account has no folder {name}; it has {names}")
    return next((folder for folder in matches if folder.name == name), matches[0])


def _is_own_folder(path: str, delimiter: str, namespaces: Mapping[str, bool]) -> bool:
    prefix = max((prefix for prefix in namespaces if path.startswith(prefix)), key=len, default="")
    # Dovecot declares the namespace of its saved searches as a personal one.
    return namespaces.get(prefix, True) and prefix.lower() != f"virtual{delimiter}"


def _get_flag_kind(flags: set[bytes]) -> FolderKind | None:
    if flags & _JUNK_FLAGS:
        return FolderKind.JUNK
    if flags & _EXCLUDED_FLAGS:
        return FolderKind.EXCLUDED
    return FolderKind.SENT if b"\\sent" in flags else None
