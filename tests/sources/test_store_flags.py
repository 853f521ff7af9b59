import pytest

from spamnb import read_sources
from tests.sources.support import read_labels, read_training_labels, write_copies
from tests.support import HAM, SPAM, build_mbox, write_files


@pytest.mark.parametrize("name", ["a:2,ST", "a:2,T", "a,S=9:2,RSTab", "a;2,ST", "a!2,FT"])
def test_maildir_file_flagged_as_deleted_is_skipped(tmp_path, name):
    write_copies(tmp_path, f"cur/{name} cur/T.host:2,St .Junk/cur/s:2,S")
    assert read_training_labels(tmp_path) == {"T.host:2,St": "ham", "s:2,S": "spam"}
    assert read_training_labels(ham=sorted((tmp_path / "cur").iterdir())) == {"T.host:2,St": "ham"}


def test_files_removed_by_mh_are_skipped(tmp_path):
    assert read_training_labels(
        write_copies(tmp_path, "inbox/1 inbox/,2 inbox/#3 inbox/.mh_sequences")
    ) == {"1": "ham"}


@pytest.mark.parametrize(
    ("fields", "is_deleted"),
    [
        (b"Received: by mx\nStatus: RO\nX-Status: D\n", True),
        (b"X-Status: AFD\n", True),
        (b"X-Mozilla-Status: 0009\n", True),
        (b"X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00200000\n", True),
        (b"Received: by mx\nX-Evolution: 0000002a-0012\n", True),
        (b"X-IMAP: 1741000000 0000000002\n", True),
        (b"X-IMAPbase: 1741000000 0000000002\n", False),
        (b"X-Status: F\nX-Evolution: 00000002-0010\n", False),
        (b"X-Status: Delivered\n", False),
        (b"To: a\n\nX-Status: D\n", False),
    ],
)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_mbox_message_flagged_as_deleted_is_skipped(tmp_path, fields, is_deleted, newline):
    write_files(tmp_path, {"Inbox": build_mbox(fields + SPAM, HAM).replace(b"\n", newline)})
    assert list(read_training_labels(tmp_path)) == ["Inbox:1", "Inbox:2"][is_deleted:]


def test_flags_below_received_are_ignored(tmp_path):
    forged = b"Received: by mx\nX-Gmail-Labels: Inbox\nX-Mozilla-Status: 0009\n" + SPAM
    assert read_labels(write_files(tmp_path, {"Junk": build_mbox(forged)})) == {"Junk": "spam"}


def test_emlx_yields_only_the_message(tmp_path):
    write_files(tmp_path, {"Junk.mbox/Messages/1.emlx": b"%d  \n%b<plist/>" % (len(SPAM), SPAM)})
    assert [(message.label, message.data) for message in read_sources(tmp_path)] == [("spam", SPAM)]


def test_apple_mail_attachments_and_deleted_messages_are_skipped(tmp_path):
    def build_emlx(flags):
        return b"%d\n%b<key>flags</key>\n<integer>%d</integer>" % (len(HAM), HAM, flags)

    data = tmp_path / "INBOX.mbox/1A/Data"
    write_files(data, {"Messages/1.emlx": build_emlx(1), "Messages/2.emlx": build_emlx(3)})
    write_copies(data, "Attachments/1/2/fwd.eml 7/Attachments/7/notes.txt Messages/1.2.emlxpart")
    assert read_training_labels(tmp_path) == {"1.emlx": "ham"}
