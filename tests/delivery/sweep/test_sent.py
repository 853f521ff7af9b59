"""A sweep and `train` read an account's Sent folder, tested against a real Dovecot."""

import re

import pytest

from spamnb import SpamFilter
from tests.imap import Proxy, build_message
from tests.model.senders.support import AUTHSERV_ID, SENDER_CASES
from tests.support import run_json, run_spamnb


def read_cases(pattern):
    return [path.read_bytes() for path in sorted(SENDER_CASES.glob(pattern))]


def build_sent(name):
    return f"From: me@example.net\nTo: {name}@example.com\nSubject: To {name}\n\nHello\n".encode()


@pytest.fixture
def sending_account(account):
    account.add_samples()
    account.create_folders("Archive", "Sent", "Drafts")
    account.append_messages("Archive", *read_cases("ham/*"))
    account.append_messages("Sent", *read_cases("sent/*"))
    account.append_messages("Drafts", build_sent("drafted"))
    return account


def test_quick_start_moves_the_forgeries_and_none_of_the_ham(sending_account):
    account = sending_account
    advice = re.search(r"`spamnb (train .*)`", run_spamnb("sweep", account.url).stderr.decode())
    assert advice[1] == f"train --authserv-id {AUTHSERV_ID}"
    run_spamnb(*advice[1].split())
    account.server.deliver_messages(account.user, *read_cases("good_*"))
    assert run_json("sweep", account.url)[-1]["moved"] == 0
    account.server.deliver_messages(account.user, *read_cases("forged_*"))
    *moved, _ = run_json("sweep", account.url)
    assert [each["reason"] for each in moved].count("forged") == 4


def test_sweep_fetches_new_sent_headers_once_and_before_it_classifies(sending_account):
    account = sending_account
    assert account.run_sweep().sent_count == 2
    account.append_messages("Sent", build_sent("written"))
    account.deliver_messages("spam", "written", "drafted")
    assert account.run_sweep(is_dry_run=True).sent_count == 1
    with Proxy(account.server) as proxy:
        assert account.run_sweep(proxy.format_url(account)).sent_count == 1
        index = proxy.commands.index('EXAMINE "Sent"')
        assert "PEEK[HEADER]<0.65536>)" in next(c for c in proxy.commands[index:] if "FETCH" in c)
        proxy.commands.clear()
        assert account.run_sweep(proxy.format_url(account)).sent_count == 0
        assert not proxy.find_commands("EXAMINE.*Sent")
    assert (account.list_subjects("INBOX"), account.list_subjects("Junk")) == (
        ["written"],
        ["drafted"],
    )
    assert account.get_class_sizes() == (23, 20)
    assert SpamFilter(account.model).forget(build_sent("written")) == {"forgotten": 1}


@pytest.mark.slow
def test_sent_folder_is_read_again_after_a_failure_a_renumbering_or_a_lost_model(sending_account):
    account = sending_account
    with Proxy(account.server) as proxy:
        proxy.override_reply = lambda command: re.match("EXAMINE.*Sent", command) and "NO Broken"
        assert account.run_sweep(proxy.format_url(account)).sent_count == 0
    assert "cannot read Sent" in account.notices[0]
    assert account.run_sweep().sent_count == 2
    account.renumber_folders("Sent")
    assert account.run_sweep().sent_count == 2
    account.model.unlink()
    assert account.run_sweep().sent_count == 2
    assert SpamFilter(account.model).info()["senders"]["sent"] == 2
    assert account.get_class_sizes() == (23, 20)


@pytest.mark.slow
def test_sweep_reads_only_the_newest_of_much_sent_mail(sending_account, monkeypatch):
    monkeypatch.setattr("spamnb.delivery.sweep.sent.MAX_BACKLOG_MESSAGES", 1)
    sending_account.append_messages("Sent", build_sent("newest"))
    assert sending_account.run_sweep().sent_count == 1
    assert "left out 2 older messages" in sending_account.notices[0]
    verdict = SpamFilter(sending_account.model).classify(build_message("newest", "spam"))
    assert verdict.reason == "correspondent"


@pytest.mark.slow
def test_train_finds_the_sent_folder_of_an_account(sending_account):
    url = sending_account.url
    assert SpamFilter().train(url) == {"learned": 43, "sent": 2}
    assert SpamFilter().train(sent=url) == {"sent": 2}
    assert SpamFilter().train(sent=f"{url}/Drafts") == {"sent": 1}
