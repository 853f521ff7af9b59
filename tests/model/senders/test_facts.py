"""Sender facts follow training and every maintenance command."""

import io
import lzma
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamnb import SpamFilter, read_sources
from tests.model.senders.support import (
    AUTHSERV_ID,
    BANK,
    MANAGER,
    REPLY_FIELD,
    SENDER_CASES,
    build_failing_mail,
    build_mail,
    get_reasons,
    train_senders,
    write_maildir,
)
from tests.model.support import compute_scores, export_model
from tests.storage.support import pause_next_bulk_run
from tests.support import ROOT, SAMPLE_MAIL_DIRECTORY, generate_messages, write_files

PROBES = [
    build_mail("a@ads.example"),
    build_failing_mail(BANK),
    build_mail("a@friends.example"),
    build_mail("a@b.example", REPLY_FIELD),
    build_mail(MANAGER),
]
ALL_REASONS = ["block", "forged", "allow", "reply", "correspondent"]


@pytest.fixture
def full_filter(spam_filter):
    spam_filter.block("@ads.example")
    spam_filter.allow("@friends.example")
    return spam_filter


def test_rules_survive_merge_export_and_backup(full_filter, tmp_path):
    merged, imported, restored = SpamFilter(), SpamFilter(), SpamFilter()
    merged.merge(full_filter)
    imported.import_(io.StringIO(export_model(full_filter)))
    full_filter.backup(tmp_path / "backup.db")
    restored.restore(tmp_path / "backup.db")
    for copy in (full_filter, merged, imported, restored):
        assert get_reasons(copy, *PROBES) == ALL_REASONS
        assert (copy.allow(), copy.info()["integrity"]) == (["@friends.example"], "ok")


def test_model_has_no_address_or_message_id_of_sent_mail_as_text(model):
    SpamFilter(model).train(sent=SENDER_CASES / "sent")
    for text in (b"tidewater", b"copperpot", b"kettle.2", b"lee@"):
        assert text not in model.read_bytes()
        assert text.hex() not in export_model(SpamFilter(model))


def test_sent_mail_changes_no_count_or_score(model):
    spam_filter = SpamFilter(model)
    spam_filter.learn(PROBES[0], "spam")
    before = spam_filter.messages, compute_scores(spam_filter)
    for _ in range(2):
        assert spam_filter.train(sent=SENDER_CASES / "sent") == {"sent": 2}
    assert (spam_filter.messages, compute_scores(spam_filter)) == before
    assert spam_filter.info()["senders"]["sent"] == 2


def test_forgetting_a_message_removes_its_facts_for_open_readers_too(full_filter):
    reader = SpamFilter(full_filter.path)
    assert get_reasons(reader, *PROBES) == ALL_REASONS
    messages = [SENDER_CASES / "sent/to_shop.eml", PROBES[0]]
    assert full_filter.forget(messages) == {"forgotten": 1, "unknown": 1}
    assert get_reasons(reader, *PROBES[3:]) == ["content", "correspondent"]
    full_filter.forget(read_sources(SENDER_CASES / "ham", SENDER_CASES / "sent"))
    assert get_reasons(reader, *PROBES) == ["block", "content", "allow", "content", "content"]
    assert export_model(full_filter).count('"fact"') == 3


def test_pass_counts_only_while_its_message_is_ham(spam_filter):
    other = SpamFilter()
    other.learn(SENDER_CASES / "ham/bank.eml", "spam")
    spam_filter.merge(other)
    assert get_reasons(spam_filter, PROBES[1]) == ["content"]
    spam_filter.learn(SENDER_CASES / "ham/bank.eml", "ham")
    assert get_reasons(spam_filter, PROBES[1]) == ["forged"]


def test_prune_keeps_entries_and_the_sent_mail_that_training_still_meets(full_filter, monkeypatch):
    later = time.time() + 100 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    full_filter.train(SAMPLE_MAIL_DIRECTORY, sent=SENDER_CASES / "sent/to_manager.eml")
    assert full_filter.prune(days=30) == {"forgotten": 3}
    assert get_reasons(full_filter, *PROBES) == [
        "block",
        "content",
        "allow",
        "content",
        "correspondent",
    ]
    assert full_filter.info()["senders"]["authserv_id"] == AUTHSERV_ID


def test_authserv_id_can_change_after_training():
    spam_filter = SpamFilter()
    spam_filter.train(ham=SENDER_CASES / "ham")
    for name, reason in (
        (AUTHSERV_ID.upper(), "forged"),
        ("b.example", "content"),
        ("", "content"),
    ):
        spam_filter.train(authserv_id=name)
        assert get_reasons(spam_filter, PROBES[1]) == [reason]
        assert spam_filter.info()["senders"]["suggested_authserv_id"] == (
            None if name else AUTHSERV_ID
        )


def test_list_changes_during_a_bulk_run_are_replayed(full_filter, monkeypatch):
    paused, resume = pause_next_bulk_run(monkeypatch)
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(SpamFilter(full_filter.path).learn, generate_messages(100), "spam")
        assert paused.wait(120)
        full_filter.block("@ads.example", remove=True)
        full_filter.allow(BANK)
        full_filter.train(authserv_id="b.example")
        full_filter.forget(SENDER_CASES / "sent/to_shop.eml")
        resume.set()
    assert future.result() == {"learned": 100}
    assert (full_filter.block(), full_filter.allow()) == ([], ["@friends.example", BANK])
    assert get_reasons(full_filter, *PROBES) == [
        "content",
        "content",
        "allow",
        "content",
        "correspondent",
    ]


@pytest.mark.parametrize("algorithm", ["default", "nbsvm", "multinomial"])
def test_model_of_only_rules_works_and_its_first_training_chooses_the_settings(tmp_path, algorithm):
    rules = SpamFilter(tmp_path / "m.db")
    rules.block("@ads.example")
    rules.train(sent=SENDER_CASES / "sent")
    assert [v.label for v in rules.classify_many(PROBES)] == [
        "spam",
        "unsure",
        "unsure",
        "ham",
        "ham",
    ]
    assert rules.explain(PROBES[0].decode()).verdict.reason == "block"
    assert (rules.info()["integrity"], rules.audit(), rules.prune(days=1)) == ("ok", [], {})
    merged = train_senders(SpamFilter(algorithm=algorithm))
    expected_scores = compute_scores(merged)
    merged.merge(rules)
    trained = train_senders(SpamFilter(rules.path, algorithm=algorithm))
    for spam_filter in (merged, SpamFilter(trained.path)):
        assert compute_scores(spam_filter) == expected_scores
        assert get_reasons(spam_filter, *PROBES[:2]) == ["block", "forged"]


def test_automatic_reply_and_forgery_in_sent_mail_protect_nobody(spam_filter, tmp_path):
    files = {
        "1": "From: lee@example.net\nTo: a@b.example\nAuto-Submitted: auto-replied\n\nAway",
        "2": build_failing_mail("lee@example.net", "To: b@b.example"),
        "3": "From: lee@example.net\nCc: Team: c@b.example;\nBcc: x@y.org,\n D <d@b.example>\n\n",
    }
    spam_filter.train(sent=write_files(tmp_path / "out", files))
    messages = [build_mail(f"{name}@b.example") for name in "abcd"]
    assert get_reasons(spam_filter, *messages) == ["content"] * 2 + ["correspondent"] * 2


def test_model_of_release_0_2_gains_the_rules_from_one_training(tmp_path):
    fixture = ROOT / "tests/fixtures/senders/maildir.db.xz"
    (tmp_path / "m.db").write_bytes(lzma.decompress(fixture.read_bytes()))
    spam_filter = SpamFilter(tmp_path / "m.db")
    assert spam_filter.info()["format"] == 2
    assert get_reasons(spam_filter, *PROBES) == ["content"] * 5
    outcomes = spam_filter.train(write_maildir(tmp_path / "Maildir"), authserv_id=AUTHSERV_ID)
    assert (outcomes["known"] + outcomes["updated"], outcomes["sent"], outcomes.total()) == (
        43,
        2,
        45,
    )
    assert spam_filter.messages == {"ham": 23, "spam": 20}
    assert get_reasons(spam_filter, PROBES[1], *PROBES[3:]) == ["forged", "reply", "correspondent"]
