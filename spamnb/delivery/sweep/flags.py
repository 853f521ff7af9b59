"""Label the messages that an earlier sweep has seen, by the flags that they have now."""

from contextlib import suppress

from ...labels.policy import MessageFlags
from ...sources.imap.errors import ImapCommandError
from ...sources.imap.session import ImapSession
from .cursors import ScannedFolder
from .downloader import Downloader
from .history import Task
from .state import SweepState

_LABEL_KEYWORDS = ("$Junk", "$NotJunk")


def scan_keywords(
    session: ImapSession, state: SweepState, downloader: Downloader, folder: ScannedFolder
) -> None:
    """Record the label keywords that have changed on the known messages of `folder`."""
    cursor = state.get_cursor(folder.name)
    mod_sequence = folder.status.highest_mod_sequence
    is_unchanged = mod_sequence and mod_sequence == cursor.highest_mod_sequence
    if is_unchanged or folder.name in downloader.unreadable_folders:
        return
    # Some servers refuse to search for keywords.
    with suppress(ImapCommandError):
        deferral_count = downloader.deferral_count
        uids = _find_changed_uids(session, state, downloader, folder.name)
        keys_by_uid = state.get_copies(folder.name) if uids else {}
        for message in downloader.fetch_messages(folder.name, uids, sections=()):
            flags = MessageFlags.from_imap_flags(message.flags)
            with state.edit_history(keys_by_uid[message.uid]) as history:
                history.record_keyword(folder.kind, flags)
            state.set_keyword_label(folder.name, message.uid, flags.keyword_label)
        if mod_sequence and downloader.deferral_count == deferral_count:
            state.set_cursor(cursor._replace(highest_mod_sequence=mod_sequence))
    state.commit()


def _find_changed_uids(
    session: ImapSession, state: SweepState, downloader: Downloader, folder: str
) -> list[int]:
    labels_by_uid = state.get_keyword_labels(folder)
    if not labels_by_uid:
        return []
    downloader.select_folder(folder)
    start, stop = min(labels_by_uid), max(labels_by_uid) + 1
    keywords_by_uid: dict[int, list[bytes]] = {}
    for keyword in _LABEL_KEYWORDS:
        for uid in session.search_uids(start, stop, "KEYWORD", keyword):
            keywords_by_uid.setdefault(uid, []).append(keyword.encode())
    current_labels = {
        uid: MessageFlags.from_imap_flags(keywords).keyword_label
        for uid, keywords in keywords_by_uid.items()
    }
    return [uid for uid, label in labels_by_uid.items() if current_labels.get(uid) != label]


def end_grace_periods(
    state: SweepState, downloader: Downloader, folders: list[ScannedFolder], now: float
) -> None:
    """Label the messages in `folders` whose grace period has ended by the Unix time `now`."""
    copies = state.find_copies_with_task(Task.WAIT, now)
    for folder in folders:
        keys_by_uid = copies.get(folder.name, {})
        for message in downloader.fetch_messages(folder.name, sorted(keys_by_uid), sections=()):
            with state.edit_history(keys_by_uid[message.uid]) as history:
                flags = MessageFlags.from_imap_flags(message.flags)
                history.end_grace_period(folder.kind, flags, now)
