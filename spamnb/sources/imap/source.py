"""Read an account as a source of messages."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from ...labels.policy import FolderKind, MessageFlags
from .address import Address
from .errors import ImapCommandError, TransientImapError
from .folders import (
    INBOX,
    ImapFolder,
    find_folder_by_name,
    find_junk_folder,
    find_personal_folders,
    find_sent_folders,
)
from .login import PasswordProvider
from .session import SENT_HEADER_SECTION, ImapSession, open_session

_Messages: TypeAlias = Iterator[tuple[str, bytes, MessageFlags]]


def read_folders(
    url: str, password_command: str | None, on_notice: Callable[[str], None], include_sent: bool
) -> Iterator[tuple[str, FolderKind, Callable[[bool], _Messages]]]:
    """Yield the URL, kind and reader of the folder in `url`, or of each that has a label.

    A reader takes whether to fetch only headers. It yields each message's URL, content and flags,
    and must be consumed before the next folder is requested.

    password_command: a shell command that prints the password.
    on_notice: receives the server's alerts, and a warning for each unreadable message or folder.
    include_sent: also yield the Sent folders.
    """
    address = Address.from_url(url)
    with open_session(address, PasswordProvider(password_command), on_notice) as session:
        for folder in _choose_folders(session, include_sent):
            read_messages = partial(_read_folder, session, folder, on_notice)
            yield address.format_folder_url(folder.name), folder.kind, read_messages


def _choose_folders(session: ImapSession, include_sent: bool) -> list[ImapFolder]:
    folders = session.list_folders()
    if session.address.folder:
        return [find_folder_by_name(folders, session.address.folder)]
    names = [INBOX, find_junk_folder(folders, session.count_messages)]
    chosen = [find_folder_by_name(folders, name) for name in names if name]
    chosen += find_personal_folders(folders, session.is_gmail)
    return chosen + find_sent_folders(folders) if include_sent else chosen


def _read_folder(
    session: ImapSession, folder: ImapFolder, on_notice: Callable[[str], None], headers_only: bool
) -> _Messages:
    def report_failure(uid: int, error: TransientImapError) -> None:
        on_notice(f"cannot read UID {uid} in {folder.name}: {error}")

    try:
        next_uid = session.select_folder(folder.name).next_uid
        uids = session.search_uids(1, next_uid, *folder.search_criteria)
    except ImapCommandError as error:
        if folder.kind not in (FolderKind.PERSONAL, FolderKind.SENT) or session.address.folder:
            raise
        on_notice(f"cannot read {folder.name}: {error}")
        return
    if headers_only:
        messages = session.fetch_sections(uids, [SENT_HEADER_SECTION], report_failure)
    else:
        messages = session.fetch_messages(uids, report_failure)
    for message in messages:
        url = session.address.format_message_url(folder.name, message.uid)
        yield url, message.content or message.header, MessageFlags.from_imap_flags(message.flags)
