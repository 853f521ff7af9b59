"""Choose the folders that a sweep scans, and bring their cursors up to date with the account."""

from typing import NamedTuple

from ...labels.policy import FolderKind
from ...sources.imap.folders import INBOX, ImapFolder, find_personal_folders
from ...sources.imap.session import FolderStatus, ImapSession
from .downloader import Downloader
from .state import FolderCursor, ScanStatus, SweepState


class ScannedFolder(NamedTuple):
    """A folder that this sweep scans.

    name, kind, search_criteria: see `ImapFolder`.
    status: from the start of the sweep. Later arrivals are left to the next sweep.
    """

    name: str
    kind: FolderKind
    status: FolderStatus
    search_criteria: tuple[str, ...] = ()


def read_statuses(
    session: ImapSession, downloader: Downloader, folders: list[ImapFolder], junk_folder: str
) -> list[ScannedFolder]:
    """Return `junk_folder`, the inbox and the readable personal `folders`, in the order to scan.

    The statuses are read in the opposite order. So a message that is seen to enter a folder is
    also seen to have left the junk folder, and one that was delivered to both a personal folder
    and the inbox is seen in the inbox first.
    """
    personal_folders = []
    for folder in find_personal_folders(folders, session.is_gmail):
        if folder.name != junk_folder:
            with downloader.skip_unreadable_folder(folder.name):
                status = session.get_status(folder.name)
                personal_folders.append(
                    ScannedFolder(folder.name, folder.kind, status, folder.search_criteria)
                )
    scanned = [ScannedFolder(INBOX, FolderKind.INBOX, session.select_folder(INBOX))]
    if junk_folder:
        status = session.select_folder(junk_folder)
        scanned.insert(0, ScannedFolder(junk_folder, FolderKind.JUNK, status))
    return scanned + personal_folders


def update_cursors(
    state: SweepState, folders: list[ScannedFolder], unreadable_folders: set[str]
) -> None:
    """Replace the cursors of folders that were created, deleted, renamed or renumbered.

    unreadable_folders: personal folders that exist but have no status. They keep their cursors.
    """
    cursors = state.get_cursors()
    is_first_run = INBOX not in cursors
    unindexed_folders = {
        name for name in cursors if state.find_unscanned_uids(name, ScanStatus.UNINDEXED)
    }
    valid_names = {folder.name for folder in folders if _is_valid(cursors.get(folder.name), folder)}
    for name, cursor in cursors.items():
        if name not in valid_names and (cursor.is_junk or name not in unreadable_folders):
            for key in state.get_copies(name).values() if cursor.is_junk else ():
                with state.edit_history(key) as history:
                    history.record_junk_removal(was_folder_replaced=True)
            state.remove_folder(name)
    for name, kind, status, _ in folders:
        if name in valid_names:
            continue
        stale = cursors.get(name)
        is_junk = kind is FolderKind.JUNK
        # The first run's scan also restarts if it was interrupted before the renumbering.
        was_interrupted = stale and (
            stale.next_uid < stale.first_new_uid or name in unindexed_folders
        )
        has_backlog = is_first_run or was_interrupted or not (is_junk or name == INBOX)
        first_new_uid = status.next_uid if has_backlog else 0
        state.set_cursor(FolderCursor(name, status.uid_validity, 1, first_new_uid, is_junk))
    state.commit()


def _is_valid(cursor: FolderCursor | None, folder: ScannedFolder) -> bool:
    return (
        cursor is not None
        and folder.status.uid_validity == cursor.uid_validity
        and folder.status.next_uid >= cursor.next_uid
        and cursor.is_junk == (folder.kind is FolderKind.JUNK)
    )
