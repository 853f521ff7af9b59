"""The outcome of training on a message that the model already holds."""

import io
import shutil

import pytest

from spamnb import SpamFilter, read_sources
from tests.support import (
    HAM,
    SAMPLE_MAIL_DIRECTORY,
    SPAM,
    build_mbox,
    run_json,
    run_spamnb,
    write_files,
)


@pytest.fixture
def mail_directory(tmp_path):
    return write_files(
        shutil.copytree(SAMPLE_MAIL_DIRECTORY, tmp_path / "mail"), {"ham/missed": SPAM}
    )


def test_relabelled_message_is_counted_once_under_its_last_label():
    spam_filter = SpamFilter()
    outcomes = [spam_filter.learn(SPAM, label) for label in ("spam", "spam", "ham")]
    assert outcomes == [{"learned": 1}, {"known": 1}, {"moved": 1}]
    assert spam_filter.messages == {"ham": 1, "spam": 0}
    assert spam_filter.info()["integrity"] == "ok"


def test_repeated_rows_are_learned_but_a_repeated_table_is_known(tmp_path):
    table = write_files(tmp_path, {"t.csv": "ham,ok\nham,ok\nspam,ok\nspam,win\n"}) / "t.csv"
    spam_filter = SpamFilter()
    assert [spam_filter.train(table), spam_filter.train(table)] == [{"learned": 4}, {"known": 4}]
    assert spam_filter.forget(read_sources(table)) == {"forgotten": 4}


def test_merge_keeps_the_later_label():
    old, new = SpamFilter(), SpamFilter()
    old.learn(SPAM, "ham")
    new.learn(SPAM, "spam")
    assert (new.merge(old), old.merge(new)) == ({"known": 1}, {"moved": 1})


def test_correction_is_held_until_the_directory_label_agrees(mail_directory):
    def run_training():
        (outcomes,) = run_json("train", mail_directory)
        return outcomes.get("held"), outcomes["messages"]["spam"]

    assert run_training() == (None, 20)
    run_spamnb("train", "--spam", "-", input=SPAM)
    assert [run_training(), run_training()] == [(1, 21), (1, 21)]
    (mail_directory / "ham/missed").rename(mail_directory / "spam/missed")
    assert run_training() == (None, 21)
    (mail_directory / "spam/missed").rename(mail_directory / "ham/missed")
    assert run_training() == (None, 20)


def test_later_correction_replaces_an_earlier_one(mail_directory):
    spam_filter = SpamFilter()
    spam_filter.learn(SPAM, "spam")
    assert spam_filter.train(ham=mail_directory / "ham")["held"] == 1
    assert spam_filter.train(ham=mail_directory / "ham/missed") == {"moved": 1}


def test_confirming_a_stored_label_makes_it_a_correction(mail_directory):
    spam_filter = SpamFilter()
    spam_filter.train(mail_directory)
    assert spam_filter.learn(SPAM, "ham") == {"known": 1}
    (mail_directory / "ham/missed").rename(mail_directory / "spam/missed")
    assert spam_filter.train(mail_directory)["held"] == 1


def test_correction_survives_export_import_and_merge(mail_directory):
    corrected, restored, later, export = SpamFilter(), SpamFilter(), SpamFilter(), io.StringIO()
    corrected.learn(SPAM, "spam")
    corrected.export(export)
    restored.import_(io.StringIO(export.getvalue()))
    later.train(mail_directory)
    restored.merge(later)
    later.merge(corrected)
    assert [merged.train(mail_directory)["held"] for merged in (restored, later)] == [1, 1]


@pytest.mark.parametrize("earlier_label", [None, "ham", "spam"])
def test_message_with_conflicting_labels_is_reported_and_not_learned(tmp_path, earlier_label):
    directory = write_files(
        tmp_path / "in",
        {"Inbox": build_mbox(SPAM, HAM, HAM), "Junk": build_mbox(SPAM, SPAM + b"!")},
    )
    spam_filter = SpamFilter(tmp_path / "default.db")
    if earlier_label:
        spam_filter.learn(SPAM, earlier_label, correction=False)
    result = run_spamnb("train", directory)
    assert result.stdout.startswith(b"2 learned, 1 already known, 1 left out for having two labels")
    assert all(
        f"{directory}/{mbox}:1: found under two".encode() in result.stderr
        for mbox in ("Inbox", "Junk")
    )
    assert spam_filter.label_of(SPAM) == earlier_label
    assert spam_filter.info()["integrity"] == "ok"
