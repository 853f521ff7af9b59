import os
import sqlite3
from unittest.mock import Mock

import pytest

from spamnb import read_sources
from spamnb.errors import SourceError
from spamnb.sources import directories
from spamnb.sources.options import ReadOptions
from spamnb.sources.reader import Sources
from tests.sources.support import read_labels, read_training_labels, write_copies
from tests.support import HAM, SPAM, build_mbox, write_files


@pytest.fixture
def maildir(tmp_path):
    names = "cur/a new/b tmp/c .Junk/cur/d .Trash/cur/e .Work/cur/f .INBOX.Spam/cur/g .git/h"
    metadata_names = ["dovecot.index", "dovecot-uidlist", "cur/.DS_Store", ".Junk/maildirfolder"]
    return write_files(tmp_path / "Maildir", dict.fromkeys(names.split() + metadata_names, HAM))


def test_maildir_inbox_is_ham_and_junk_is_spam(maildir):
    expected = {"a": "ham", "b": None, "d": "spam", "g": "spam", "e": None, "f": "ham"}
    assert read_labels(maildir) == expected
    assert (
        read_labels(maildir / ".Junk/cur") == read_labels(maildir / ".Junk/cur/d") == {"d": "spam"}
    )


def test_ham_option_skips_junk_and_trash_subfolders(maildir):
    sources = read_sources(ham=maildir)
    assert [message.source[-1] for message in sources.read_labelled()] == ["f", "a", "b"]
    skipped = {"filed as spam": 2, "trash, sent or drafts": 1, "not mail": 4}
    assert (sources.statistics[0].read, sources.statistics[0].skipped) == ({"ham": 3}, skipped)


def test_explicit_label_overrides_the_source_name(maildir):
    assert read_labels(ham=[maildir / ".Junk", maildir / ".Trash/cur/e"]) == {
        "d": "ham",
        "e": "ham",
    }


@pytest.mark.parametrize("name", ["Maildir", ".maildir", "alice"])
def test_maildir_inbox_is_ham_without_a_junk_folder(tmp_path, name):
    write_copies(tmp_path / name, "cur/a new/b")
    assert read_training_labels(tmp_path / name) == {"a": "ham"}
    assert read_training_labels(tmp_path / name / "cur") == {"a": "ham"}


@pytest.mark.parametrize("source", ["Maildir/.Work", "Maildir/.Work/cur", "account/Work"])
def test_own_mailbox_of_an_account_is_ham(tmp_path, source):
    write_copies(
        tmp_path, "Maildir/cur/a Maildir/.Work/cur/b account/INBOX/cur/c account/Work/cur/b"
    )
    assert read_training_labels(tmp_path / source) == {"b": "ham"}


@pytest.mark.parametrize("source", ["spamtrap", "archive", "documents/Reports"])
def test_directory_that_is_no_mailbox_of_an_account_has_no_label(tmp_path, source):
    write_copies(tmp_path, "spamtrap/cur/e archive/f documents/Inbox/g documents/Reports/h")
    with pytest.raises(SourceError, match="no labels"):
        read_training_labels(tmp_path / source)


def test_thunderbird_mailboxes_are_labelled_by_name(tmp_path):
    files = {
        "Inbox": build_mbox(HAM),
        "Inbox.msf": "index",
        "Junk": build_mbox(SPAM),
        "Sent": build_mbox(HAM),
    }
    write_files(tmp_path, files | {"Inbox.sbd/Work": build_mbox(HAM), "Drafts": ""})
    assert read_labels(tmp_path) == {"Inbox": "ham", "Junk": "spam", "Sent": None, "Work": "ham"}


def test_topic_directories_are_classes(tmp_path):
    write_copies(tmp_path, "topics/sport/1 topics/food/2")
    assert read_training_labels(tmp_path, detect_topics=True) == {"1": "sport", "2": "food"}


@pytest.mark.parametrize(
    ("names", "content"),
    [
        ("Work/1 Family/2", b"Received: by mx\n" + HAM),
        ("Work/1.eml Family/2.eml", HAM),
        ("Work/1 Family/2", build_mbox(HAM)),
        ("Work/cur/1 Family/cur/2", HAM),
        ("Work/1 Sent/2", HAM),
        ("2023/1 2024/2", HAM),
        ("news-train/1 news-test/2", HAM),
        ("a/1 a/ham/known b/2", HAM),
        ("Work/1 spam/known", HAM),
    ],
)
def test_mail_folders_are_not_detected_as_topics(tmp_path, names, content):
    sources = Sources(write_copies(tmp_path, names, content), ReadOptions(detect_topics=True))
    assert {message.label for message in sources} <= {None, "spam", "ham"}


def test_unreadable_file_is_reported_and_counted(tmp_path):
    write_files(tmp_path, {"spam/1": SPAM, "spam/3.png": b"\x89PNG", "spam/4": SPAM, "spam/5": ""})
    (tmp_path / "spam/2").symlink_to("nowhere")
    (tmp_path / "spam/loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "spam/pipe")
    warnings = []
    sources = read_sources(tmp_path, warn=warnings.append)
    assert len(list(sources)) == 2
    assert sources.statistics[0].skipped == {"unreadable": 1, "not mail": 2, "empty": 1}
    assert warnings[0].endswith("spam/2: No such file or directory")


def test_excluded_model_is_never_opened(tmp_path, monkeypatch):
    write_copies(
        tmp_path,
        "ham/1 ham/m.db ham/m.db-journal ham/m.db-spamnb-working-copy ham/m.db-sweep-0a "
        "ham/m.db-new",
    )
    (tmp_path / "ham/link").symlink_to("m.db")
    sqlite3.connect(tmp_path / "ham/other").executescript("create table t(x)").connection.close()
    open_spy = Mock(wraps=open)
    monkeypatch.setattr(directories, "open", open_spy, raising=False)
    model = tmp_path / "ham/m.db"
    assert read_training_labels(tmp_path, model, exclude=(model,)) == {
        "1": "ham",
        "m.db-new": "ham",
    }
    assert [os.path.basename(call.args[0]) for call in open_spy.call_args_list] == [
        "1",
        "m.db-new",
        "other",
    ]


def test_news_articles_are_detected_as_topics(tmp_path):
    write_copies(tmp_path, "space/1 hockey/2", b"From: a@example.com\nMessage-ID: <1@a>\n" + HAM)
    assert read_training_labels(tmp_path, detect_topics=True) == {"1": "space", "2": "hockey"}
