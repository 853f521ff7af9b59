"""Choose what to download of the backlog: the mail that a folder held when it was first scanned."""

from collections import Counter

from ...labels.policy import MessageFlags, label_message
from .cursors import ScannedFolder
from .downloader import Downloader
from .state import ScanStatus, SweepState

# Each limit applies separately to spam, to ham, and to mail that has no label yet.
MAX_BACKLOG_MESSAGES = 5000
MAX_BACKLOG_BYTES = 150_000_000


def select_backlog(state: SweepState, downloader: Downloader, folders: list[ScannedFolder]) -> int:
    """Queue the newest backlog of `folders` for scanning, and return the number left out.

    The others are known only by their date and size, which identify them if they are moved.
    """
    for folder in folders:
        uids = state.find_unscanned_uids(folder.name, ScanStatus.UNINDEXED)
        for message in downloader.fetch_messages(folder.name, uids, sections=()):
            label, _ = label_message(folder.kind, MessageFlags.from_imap_flags(message.flags))
            state.index_message(folder.name, message, label or "")
    message_counts: Counter[str] = Counter()
    byte_counts: Counter[str] = Counter()
    skipped_count = 0
    for name, uid, size, label in state.list_indexed_messages():
        has_capacity = message_counts[label] < MAX_BACKLOG_MESSAGES
        if has_capacity and byte_counts[label] + size <= MAX_BACKLOG_BYTES:
            message_counts[label] += 1
            byte_counts[label] += size
            state.set_scan_status(name, uid, ScanStatus.QUEUED)
        else:
            skipped_count += 1
            state.set_scan_status(name, uid, ScanStatus.SKIPPED)
    state.commit()
    return skipped_count
