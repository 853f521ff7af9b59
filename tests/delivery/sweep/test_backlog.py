"""What a first sweep learns from, how much it downloads, and how it recognizes the rest later."""

import random
import sqlite3
from contextlib import closing

import pytest

from spamnb import SpamFilter
from spamnb.delivery.sweep.state import get_state_path
from spamnb.mail.message import GTUBE
from spamnb.sources.imap.address import Address
from tests.imap import OLD_INTERNAL_DATE, Account, Proxy, build_message, get_time_after_grace_period
from tests.support import run_spamnb

SEEN = r"(\Seen)"


def append_dated(account, folder, subject, year, flags=SEEN):
    """Append a message that is classified as spam, if it is ever classified."""
    message = build_message(subject, "spam") + GTUBE.encode()
    account.append_messages(folder, message, flags=flags, date=f'"01-Mar-{year} 00:00:00 +0000"')


@pytest.fixture
def limited_account(account, monkeypatch):
    """An account whose first sweep left out each message that is named `old...`."""
    monkeypatch.setattr("spamnb.delivery.sweep.backlog.MAX_BACKLOG_MESSAGES", 2)
    account.create_folders("Archive")
    for folder, subject, year in [
        ("Archive", "archived", 2019),
        ("INBOX", "read", 2018),
        ("INBOX", "oldread", 2010),
        ("Archive", "oldarchived", 2011),
        ("Junk", "junk1", 2016),
        ("Junk", "junk2", 2017),
        ("Junk", "oldjunk", 2012),
    ]:
        append_dated(account, folder, subject, year)
    for year in (2021, 2022):
        append_dated(account, "INBOX", f"unread{year}", year, flags=None)
    assert account.run_sweep().trained_counts == {"ham": 2, "spam": 2}
    return account


def test_first_sweep_learns_the_newest_of_each_class(limited_account):
    labels = [limited_account.get_label(name) for name in ("archived", "read", "junk1", "junk2")]
    assert labels == ["ham", "ham", "spam", "spam"]
    assert limited_account.notices == ["left out 3 older messages, to limit the download"]
    with Proxy(limited_account.server) as proxy:
        limited_account.run_sweep(proxy.format_url(limited_account))
    assert not proxy.find_commands("FETCH")


def test_first_sweep_limits_the_bytes_of_each_class(account, monkeypatch):
    account.add_samples()
    monkeypatch.setattr("spamnb.delivery.sweep.backlog.MAX_BACKLOG_BYTES", 2000)
    account.run_sweep()
    for folder in ("INBOX", "Junk"):
        messages = [content for _, content in account.fetch_messages(folder)]
        learned = list(filter(SpamFilter(account.model).label_of, messages))
        assert 1500 < sum(map(len, learned)) <= 2000 and messages[-1] in learned


@pytest.mark.parametrize("renumbered_folders", [[], ["INBOX", "Junk", "Archive"]], ids=str)
def test_moves_of_mail_that_was_left_out_are_recognized(limited_account, renumbered_folders):
    account = limited_account
    account.renumber_folders(*renumbered_folders)
    assert account.run_sweep().classified_count == 0
    for subject in ("archived", "oldarchived"):
        account.remove_flags(subject, "Archive", r"\Seen")
        account.move_message(subject, "Archive", "INBOX")
    account.move_message("oldjunk", "Junk", "INBOX")
    account.move_message("oldread", "INBOX", "Junk")
    summary = account.run_sweep()
    assert (summary.classified_count, summary.trained_counts) == (0, {"ham": 1, "spam": 1})
    assert (account.get_label("oldjunk"), account.get_label("oldread")) == ("ham", "spam")


def test_new_mail_that_looks_old_is_classified(limited_account):
    append_dated(limited_account, "INBOX", "backdated", 2011, flags=None)
    dated = b"Date: Tue, 1 Mar 2011 00:00:00 +0000\n" + build_message("oldarchived", "spam")
    limited_account.server.deliver_messages(limited_account.user, dated + GTUBE.encode())
    assert limited_account.run_sweep().moved_count == 2


def test_renamed_junk_folder_is_not_learned_as_ham(limited_account):
    with limited_account.open_client() as client:
        assert client.rename("Junk", "Oddities")[0] == "OK"
    limited_account.run_sweep()
    limited_account.renumber_folders("Oddities")
    limited_account.run_sweep()
    assert limited_account.get_class_sizes() == (2, 2)


def test_mail_that_a_rule_filed_is_not_new_in_the_inbox(swept_account):
    swept_account.create_folders("Lists")
    swept_account.run_sweep()
    append_dated(swept_account, "Lists", "scanned", 2020, flags=None)
    swept_account.run_sweep()
    append_dated(swept_account, "Lists", "unscanned", 2021)
    for subject in ("scanned", "unscanned"):
        swept_account.move_message(subject, "Lists", "INBOX")
    assert swept_account.run_sweep().classified_count == 0


def test_mail_delivered_to_the_inbox_and_a_folder_is_classified(swept_account):
    swept_account.create_folders("Lists")
    for folder in ("Lists", "INBOX"):
        append_dated(swept_account, folder, "offer", 2020, flags=None)
    assert swept_account.run_sweep().moved_count == 1
    assert swept_account.get_class_sizes() == (20, 20)


def test_unread_mail_is_ham_once_it_is_read_and_kept(account):
    account.add_samples()
    account.deliver_messages("ham", "early", "late", "never")
    account.run_sweep()
    account.add_flags("early", "INBOX", r"\Seen")
    assert not account.run_sweep().trained_counts
    assert account.run_sweep(get_time=get_time_after_grace_period).trained_counts == {"ham": 1}
    account.add_flags("late", "INBOX", r"\Seen")
    account.run_sweep(get_time=lambda: get_time_after_grace_period(2))
    assert [account.get_label(name) for name in ("early", "late", "never")] == ["ham", "ham", None]


def test_download_limit_defers_work_to_later_sweeps(account, monkeypatch):
    account.add_samples()
    monkeypatch.setattr("spamnb.delivery.sweep.downloader.MAX_SWEEP_BYTES", 10_000)
    assert account.run_sweep().trained_counts.total() < 40
    assert "the next sweep does the rest" in account.notices[-1]
    account.deliver_messages("spam", "offer")
    for _ in range(5):
        account.run_sweep()
    assert account.get_class_sizes() == (20, 20)
    assert account.list_subjects("Junk") == ["offer"]


def downgrade_state(account):
    """Rewrite the state in format 1, which had only a cursor for the backlog of Archive."""
    path = get_state_path(account.model, Address.from_url(account.url))
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("""
            DELETE FROM histories WHERE key IN (SELECT key FROM copies WHERE folder = 'Archive');
            DELETE FROM copies WHERE folder = 'Archive';
            UPDATE folders SET first_new = 0 WHERE name = 'Archive';
            UPDATE histories SET origin = 0;
            DROP TABLE unscanned;
            ALTER TABLE folders DROP first_certain;
            ALTER TABLE folders DROP mod_sequence;
            ALTER TABLE copies DROP keyword_label;
            ALTER TABLE histories DROP junk_replaced;
            ALTER TABLE histories DROP min_junk_uid;
            ALTER TABLE histories DROP own_verdict;
            ALTER TABLE histories RENAME origin TO is_correction;
            PRAGMA user_version = 1;
        """)


def test_account_of_format_1_gains_its_archive_and_keeps_its_mail(account, model):
    account.add_samples()
    account.create_folders("Archive")
    append_dated(account, "INBOX", "unread", 2019, flags=None)
    append_dated(account, "Archive", "moved", 2020)
    account.append_messages("Archive", build_message("notes", "ham"), date=OLD_INTERNAL_DATE)
    account.run_sweep()
    append_dated(account, "INBOX", "offer", 2021, flags=None)
    account.run_sweep()
    downgrade_state(account)
    model.replace(account.model)
    account.move_message("moved", "Archive", "INBOX")
    summary = account.run_sweep()
    assert (summary.classified_count, summary.trained_counts) == (0, {"ham": 1})
    assert account.list_subjects("INBOX") == ["moved", "unread"]
    run_spamnb("train", account.url)
    assert account.get_label("offer") is None


@pytest.fixture
def public_mail(corpora):
    """Random samples of SpamAssassin's ham and spam."""
    paths = [sorted(corpora.glob(f"bench/spamassassin/{label}/*")) for label in ("ham", "spam")]
    return [[path.read_bytes() for path in random.Random(0).sample(group, 320)] for group in paths]


def count_moved(account, read_ham, spam, new_mail, archived_ham=(), unread_spam=()):
    """Sweep a new account with this mail, then return how many of `new_mail` are moved."""
    user = Account(account.server, None)
    user.model = account.model.with_name(f"{user.user}.db")
    user.create_folders("Archive")
    user.append_messages("INBOX", *read_ham, flags=SEEN)
    user.append_messages("INBOX", *unread_spam)
    user.append_messages("Archive", *archived_ham, flags=SEEN)
    user.append_messages("Junk", *spam)
    user.run_sweep()
    user.append_messages("INBOX", *new_mail)
    return user.run_sweep().moved_count


@pytest.mark.slow
def test_archived_ham_prevents_false_positives_as_inbox_ham_does(account, corpora, public_mail):
    _, spam = public_mail
    easy, hard = (sorted(corpora.glob(f"spamassassin/{name}-ham-1/*")) for name in ("easy", "hard"))
    # The newsletters, which resemble spam, are only in the archive and among the new mail.
    ham = [path.read_bytes() for path in easy[:70] + random.Random(0).sample(hard, 250)]
    moved_count = count_moved(account, ham[:20], spam[:200], ham[220:], archived_ham=ham[20:220])
    assert moved_count == count_moved(account, ham[:220], spam[:200], ham[220:]) <= 1


@pytest.mark.slow
def test_unread_spam_in_the_inbox_changes_no_verdict(account, public_mail):
    ham, spam = public_mail
    moved_count = count_moved(account, ham[:200], spam[:200], spam[260:], unread_spam=spam[200:260])
    assert moved_count == count_moved(account, ham[:200], spam[:200], spam[260:]) >= 51
