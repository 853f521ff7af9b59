"""Training finds the Sent mailbox of each kind of store, and takes nothing else for sent mail."""

import pytest

from spamnb import SpamFilter
from spamnb.errors import SourceError
from tests.model.senders.support import build_mail
from tests.support import build_mbox, write_files


def build_sent(name, prefix=""):
    return f"{prefix}From: me@a.org\nTo: {name}@b.org\nSubject: {name}\n\nHello\n".encode()


def find_correspondents(spam_filter, count):
    verdicts = spam_filter.classify_many([build_mail(f"{n}@b.org") for n in range(count)])
    return [number for number, verdict in enumerate(verdicts) if verdict.reason == "correspondent"]


SENT_NAMES = ["Sent", "Sent Items", "Gesendet", "Sent.2020"]
OTHER_NAMES = ["Drafts", "Trash", "Outbox", "Postausgang", "Chats", "Trash.Sent", "Junk.Sent"]
OTHER_NAMES += ["Sent.Drafts", "Sent.Junk"]
NAMES = [*SENT_NAMES, *OTHER_NAMES, "INBOX"]
STORES = {
    "maildir": {
        f"{'' if name == 'INBOX' else f'.{name}/'}cur/1:2,S": build_sent(number)
        for number, name in enumerate(NAMES)
    },
    "mbox": {
        name.replace(".", ".sbd/"): build_mbox(build_sent(number))
        for number, name in enumerate(NAMES)
    },
}


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("option", [None, "ham", "sent"])
def test_only_sent_mailboxes_are_recorded(tmp_path, store, option):
    directory, spam_filter = write_files(tmp_path / "account", STORES[store]), SpamFilter()
    outcomes = spam_filter.train(**{option: directory}) if option else spam_filter.train(directory)
    assert outcomes == {"sent": 4} | ({} if option == "sent" else {"learned": 1})
    assert find_correspondents(spam_filter, len(NAMES)) == [0, 1, 2, 3]


@pytest.mark.parametrize("option", [None, "sent"])
def test_takeout_labels_select_sent_mail(tmp_path, option):
    labels = ["Sent", "Archived,Sent,Opened", "Sent,Trash", "Spam,Sent", "Drafts", "Chat,Sent"]
    messages = [build_sent(n, f"X-Gmail-Labels: {text}\n") for n, text in enumerate(labels)]
    path, spam_filter = write_files(tmp_path, {"all": build_mbox(*messages)}) / "all", SpamFilter()
    outcomes = spam_filter.train(sent=path) if option else spam_filter.train(path)
    assert outcomes == {"sent": 2} | ({} if option else {"learned": 1})
    assert find_correspondents(spam_filter, len(labels)) == [0, 1]


@pytest.mark.parametrize("path", ["Outbox/1.eml", "mine/cur/1:2,S", "ham/2020/1"])
def test_option_overrides_the_name_of_its_path(tmp_path, path):
    write_files(tmp_path, {path: build_sent(0)})
    for source in (path, path.partition("/")[0]):
        assert SpamFilter().train(sent=tmp_path / source) == {"sent": 1}


def test_sent_mailbox_that_is_given_as_ham_is_learned(tmp_path):
    write_files(tmp_path, STORES["maildir"])
    assert SpamFilter().train(ham=tmp_path / ".Sent") == {"learned": 1}


def test_sent_mail_does_not_hide_a_source_without_labels(tmp_path):
    write_files(tmp_path, {"a/1.eml": build_sent(0), "b/1.eml": build_sent(1), "c/1": "text"})
    with pytest.raises(SourceError, match="no labels"):
        SpamFilter().train(tmp_path / "a", sent=tmp_path / "b")
    with pytest.raises(SourceError, match="no messages"):
        SpamFilter().train(sent=tmp_path / "c")
