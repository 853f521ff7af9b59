"""What training takes from mailboxes, and how labels survive the other operations."""

import io
import json
import os
import sqlite3
import time
from contextlib import closing

import pytest

from spamnb import SpamFilter, read_sources
from spamnb.errors import ModelError
from spamnb.model import pruning
from tests.labels.test_policy import DAY, OWN_VERDICT
from tests.model.support import compute_scores, export_model, write_table
from tests.sources.support import build_zip, read_training_labels
from tests.support import (
    HAM,
    SAMPLE_MAIL_DIRECTORY,
    SPAM,
    build_mbox,
    generate_messages,
    run_failing,
    run_json,
    run_spamnb,
    write_files,
)


def number_files(pattern, messages):
    return {pattern.format(index): message for index, message in enumerate(messages)}


@pytest.fixture
def maildir(tmp_path):
    read, unread, reported, flagged = generate_messages(4)
    files = {"cur/1:2,S": read, "new/2": unread, ".Junk/cur/3:2,": reported}
    return write_files(tmp_path / "Maildir", files | {".Junk/new/4": OWN_VERDICT + flagged})


@pytest.fixture
def set_clock(monkeypatch):
    start = time.time()
    return lambda days: monkeypatch.setattr(time, "time", lambda: start + days * DAY)


def test_train_reports_the_unread_mail_and_own_verdicts_that_it_leaves_out(maildir, tmp_path):
    output = run_spamnb("train", maildir, "--model", tmp_path / "m.db").stdout.decode()
    assert output.startswith("2 learned, 1 left out as unread, 1 left out as spamnb's own verdict")
    assert SpamFilter().learn(read_sources(maildir)) == {
        "learned": 2,
        "unread": 1,
        "own_verdict": 1,
    }


@pytest.mark.parametrize("correction", [True, False])
def test_correction_argument_gives_no_label_to_unread_mail(maildir, correction):
    assert SpamFilter().learn(read_sources(maildir), correction=correction)["unread"] == 1


def test_keywords_are_read_from_a_maildir_in_an_archive(tmp_path):
    files = {"Maildir/cur/1:2,Sb": SPAM, "Maildir/dovecot-keywords": "0 $Forwarded\n1 $Junk\n"}
    # An archive's own name is no Maildir subdirectory.
    write_files(tmp_path, {"mail.zip": build_zip(files), "new": build_zip({"1": HAM})})
    assert read_training_labels(tmp_path / "mail.zip") == {"1:2,Sb": "spam"}
    assert read_training_labels(ham=tmp_path / "new") == {"1": "ham"}


def test_maildir_with_only_unread_mail_is_no_error(tmp_path):
    assert SpamFilter().train(
        write_files(tmp_path, {"Maildir/new/1": HAM, "Maildir/tmp/2": ""})
    ) == {"unread": 1}


def test_given_labels_apply_to_unread_mail_and_own_verdicts(maildir, tmp_path):
    assert SpamFilter().train(ham=maildir, spam=maildir / ".Junk") == {"learned": 4}
    files = {"ham/new/1": HAM, "ham/tmp/0": "", "spam/cur/2:2,": OWN_VERDICT + SPAM, "Inbox": ""}
    sorted_mail = write_files(tmp_path / "sorted", files)
    assert SpamFilter().train(sorted_mail) == {"learned": 2}


@pytest.mark.parametrize(
    ("header", "label"),
    [
        (b"", "ham"),
        (b"Status: RO\n", "ham"),
        (b"Status: O\n", None),
        (b"X-Mozilla-Status: 0001\n", "ham"),
        (b"X-Mozilla-Status: 0000\n", None),
        (b"X-Gmail-Labels: Inbox,Opened\n", "ham"),
        (b"X-Gmail-Labels: Inbox,Unread\n", None),
        (b"X-Gmail-Labels: Archived,Unread\n", "ham"),
    ],
)
def test_unread_mail_in_an_mbox_inbox_has_no_label(tmp_path, header, label):
    write_files(tmp_path, {"Inbox": build_mbox(header + HAM, SPAM)})
    assert read_training_labels(tmp_path).get("Inbox:1") == label


@pytest.mark.slow
def test_unread_spam_in_the_inbox_does_not_hide_later_spam(corpora, tmp_path):
    ham, spam = (
        [path.read_bytes() for path in sorted((corpora / "spamassassin" / name).glob("0*"))]
        for name in ("easy-ham-1", "spam-1")
    )
    files = number_files("cur/{}:2,S", ham[:200]) | number_files(".Junk/cur/{}:2,S", spam[::3])
    clean, with_unread = SpamFilter(), SpamFilter()
    clean.train(write_files(tmp_path / "Maildir", files))
    files = number_files("new/{}", spam[1:240:3])
    files |= number_files(
        ".Junk/new/{}", [OWN_VERDICT + m.partition(b"\n")[2] for m in ham[200:210]]
    )
    outcomes = with_unread.train(write_files(tmp_path / "Maildir", files))
    assert (outcomes["unread"], outcomes["own_verdict"]) == (80, 10)
    verdicts = list(with_unread.classify_many(spam[2:240:3]))
    assert verdicts == list(clean.classify_many(spam[2:240:3]))
    assert sum(verdict.label == "spam" for verdict in verdicts) >= 72


def test_message_rescued_from_junk_is_ham_even_if_it_stays_unread(maildir):
    (spam_filter := SpamFilter()).train(maildir)
    (maildir / ".Junk/cur/3:2,").rename(maildir / "cur/3:2,")
    assert spam_filter.train(maildir)["moved"] == 1
    assert spam_filter.label_of(maildir / "cur/3:2,") == "ham"


def test_junk_copy_outranks_an_unread_copy_and_deleting_one_is_no_move(maildir):
    write_files(maildir, {"new/3": (maildir / ".Junk/cur/3:2,").read_bytes()})
    (spam_filter := SpamFilter()).train(maildir)
    assert spam_filter.label_of(maildir / "new/3") == "spam"
    (maildir / ".Junk/cur/3:2,").unlink()
    spam_filter.train(maildir)
    assert spam_filter.label_of(maildir / "new/3") == "spam"


def test_sources_that_disagree_do_not_override_a_correction(tmp_path):
    write_files(tmp_path, {"a/ham/1": HAM, "b/spam/1": HAM})
    (spam_filter := SpamFilter()).learn(HAM, "ham")
    for name in "abab":
        spam_filter.train(tmp_path / name)
        assert spam_filter.label_of(HAM) == "ham"


def test_recorded_verdict_is_not_learned_from_junk_and_survives_an_export(maildir):
    (spam_filter := SpamFilter()).train(SAMPLE_MAIL_DIRECTORY)
    spam_filter.record_own_verdicts([maildir / ".Junk/cur/3:2,"])
    (imported := SpamFilter()).import_(io.StringIO(export_model(spam_filter)))
    (merged := SpamFilter()).merge(spam_filter)
    for model in (spam_filter, imported, merged):
        assert model.train(maildir) == {"learned": 1, "unread": 1, "own_verdict": 2}
        assert model.train(spam=maildir / ".Junk") == {"learned": 2}


@pytest.mark.parametrize("is_correction_first", [True, False])
def test_merge_keeps_the_rank_of_a_correction(is_correction_first, tmp_path):
    (corrected := SpamFilter()).learn(HAM, "spam")
    (filed := SpamFilter()).train(write_files(tmp_path / "a", {"spam/1": HAM}))
    (merged := SpamFilter()).merge(*[filed, corrected][:: -1 if is_correction_first else 1])
    assert merged.train(write_files(tmp_path / "b", {"ham/1": HAM})) == {"held": 1}


def test_confirming_correction_is_newer_than_an_earlier_contradicting_one(set_clock):
    ours, theirs = SpamFilter(), SpamFilter()
    for day, (model, label) in enumerate([(ours, "ham"), (theirs, "spam"), (ours, "ham")]):
        set_clock(day)
        model.learn(HAM, label)
    ours.merge(theirs)
    assert ours.label_of(HAM) == "ham"


def test_correction_wins_after_the_clock_is_set_back(set_clock):
    (spam_filter := SpamFilter()).learn(HAM, "spam")
    set_clock(-1)
    assert spam_filter.learn(HAM, "ham") == {"moved": 1}


def test_prune_keeps_an_old_correction_that_training_still_meets(set_clock):
    message = SAMPLE_MAIL_DIRECTORY / "ham/01.eml"
    (spam_filter := SpamFilter()).learn(message, "spam")
    set_clock(400)
    spam_filter.train(SAMPLE_MAIL_DIRECTORY)
    assert spam_filter.prune(days=365) == {}
    assert spam_filter.label_of(message) == "spam"


@pytest.mark.parametrize("label", ["spam", "ham"])
def test_prune_keeps_a_correction_made_while_it_runs(label, set_clock, tmp_path, monkeypatch):
    (spam_filter := SpamFilter(tmp_path / "m.db")).learn([HAM, SPAM], "ham")
    set_clock(400)
    spam_filter.train(SAMPLE_MAIL_DIRECTORY)
    plan_pruning = pruning.plan_pruning

    def plan_then_correct(*arguments):
        update = plan_pruning(*arguments)
        SpamFilter(spam_filter.path).learn(HAM, label)
        return update

    monkeypatch.setattr(pruning, "plan_pruning", plan_then_correct)
    assert spam_filter.prune(days=365) == {"forgotten": 1}
    assert [spam_filter.label_of(message) for message in (HAM, SPAM)] == [label, None]


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE messages SET features = substr(features, 7) || substr(features, 1, 6)",
        "UPDATE messages SET features = CAST(features || x'00' AS BLOB)",
        "UPDATE messages SET identity = x'00'",
        "UPDATE messages SET label = 'spbm'",
        "UPDATE messages SET learned = 9e999",
        "UPDATE messages SET version = 0",
        "DELETE FROM messages",
    ],
)
def test_export_of_a_corrupt_record_keeps_the_previous_export(change, tmp_path):
    model, export = tmp_path / "m.db", tmp_path / "export.jsonl"
    SpamFilter(model).train(SAMPLE_MAIL_DIRECTORY)
    run_spamnb("export", export, "--model", model)
    previous = export.read_bytes()
    with closing(sqlite3.connect(model)) as connection, connection:
        connection.execute(f"{change} WHERE rowid = 7")
    assert "the model is corrupt" in run_failing("export", export, "--model", model)
    assert export.read_bytes() == previous


@pytest.fixture
def user_model(tmp_path, monkeypatch):
    """A model that was trained over a base, which was given by a relative path."""
    monkeypatch.chdir(tmp_path)
    run_spamnb("train", SAMPLE_MAIL_DIRECTORY, "--model", "base.db")
    run_spamnb("train", "--spam", "-", "--base", "base.db", "--model", "user.db", input=HAM)
    monkeypatch.chdir("/")
    return tmp_path / "user.db"


def test_recorded_base_is_used_from_any_directory(user_model, tmp_path):
    given, recorded = SpamFilter(user_model, base=tmp_path / "base.db"), SpamFilter(user_model)
    # Enough messages that the scorer is loaded into memory.
    messages = [HAM, SPAM, *generate_messages(100)]
    assert list(recorded.classify_many(messages)) == list(given.classify_many(messages))
    assert recorded.explain(HAM) == given.explain(HAM)
    assert run_json("info", "--model", user_model)[0]["base"] == str(tmp_path / "base.db")


def test_import_and_merge_into_a_new_model_keep_the_base(user_model, tmp_path):
    (imported := SpamFilter(tmp_path / "i.db")).import_(
        io.StringIO(export_model(SpamFilter(user_model)))
    )
    (merged := SpamFilter(tmp_path / "m.db")).merge(user_model)
    for model in (imported, merged):
        assert compute_scores(model) == pytest.approx(compute_scores(SpamFilter(user_model)))
        assert model.classify(HAM).label == "spam"


def test_merging_a_user_model_into_its_base_records_no_base(user_model, tmp_path):
    (base := SpamFilter(tmp_path / "base.db")).merge(user_model)
    assert not base.has_base


def test_missing_base_is_an_error_until_its_new_path_is_given(user_model, tmp_path):
    expected = compute_scores(SpamFilter(user_model))
    os.rename(tmp_path / "base.db", moved := tmp_path / "moved.db")
    for command in ("classify", "train"):
        assert "base.db is missing" in run_failing(
            command, SAMPLE_MAIL_DIRECTORY, "--model", user_model
        )
    assert run_spamnb("filter", "--model", user_model, input=HAM, status=75).stdout == HAM
    with pytest.raises(ModelError, match="is missing"):
        SpamFilter().import_(io.StringIO(export_model(SpamFilter(user_model))))
    SpamFilter(user_model, base=moved).learn(HAM, "spam")
    assert compute_scores(SpamFilter(user_model)) == expected


@pytest.mark.parametrize("algorithm", ["default", "multinomial"])
def test_numbers_join_the_classes_that_a_model_spells_with_a_fraction(algorithm, tmp_path):
    (current := SpamFilter(algorithm=algorithm)).learn(["red apple", "blue sea"], ["a", "b"])
    lines = list(map(json.loads, export_model(current).splitlines()))
    for line in lines[1:3]:
        line["label"] = {"a": "1.0", "b": "2.0"}[line["label"]]
    (old := SpamFilter()).import_(io.StringIO("\n".join(map(json.dumps, lines))))
    old.train(write_table(tmp_path / "t.csv", [("red cherry", "1.0"), ("blue sky", "2.0")]))
    assert old.messages == {"1.0": 2, "2.0": 2}
