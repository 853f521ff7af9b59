import gzip
import os

import pytest

from spamnb import read_sources
from spamnb.errors import SourceError, UsageError
from tests.sources.support import write_copies
from tests.support import HAM, run_failing, run_spamnb, write_files

EMPTY_SOURCES = ["Maildir/new", "Maildir", "directory", "empty.mbox", "header.csv", "-"]


def test_train_prints_the_statistics_of_each_folder(tmp_path):
    write_copies(
        tmp_path, "M/cur/1 M/new/2 M/.&BCEEPwQwBDw-/cur/3 M/.Drafts/cur/4 M/.Junkbox/cur/5"
    )
    stderr = run_spamnb("train", "M", "--model", "m.db", cwd=tmp_path).stderr.decode()
    assert "  M: read 1 ham; skipped 1 (unread)\n" in stderr
    assert "M/.Спам: read 1 spam\n" in stderr
    assert "M/.Drafts: read nothing; skipped 1 (trash, sent or drafts)\n" in stderr
    assert "M/.Junkbox: read nothing; skipped 1 (name suggests junk)\n" in stderr


def test_password_in_a_url_is_refused_and_not_shown():
    with pytest.raises(UsageError) as error:
        read_sources("imaps://me:secret@localhost")
    assert "secret" not in str(error.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "ham", "spam"),
    [
        ("spamassassin", 4150, 1896),
        ("enron", 13545, 8996),
        ("ccert", 7063, 7775),
        ("mlia/email", 25, 25),
        ("sms/SMSSpamCollection", 4827, 747),
        ("sms/kaggle/spam.csv", 4825, 747),
    ],
)
def test_spam_corpora_have_their_published_counts(corpora, source, ham, spam):
    actual = [message.label for message in read_sources(corpora / source).read_labelled()]
    assert (actual.count("ham"), actual.count("spam"), len(actual)) == (ham, spam, ham + spam)


@pytest.mark.parametrize(
    ("name", "size", "classes"), [("banking77_train", 10_003, 77), ("r8_train", 5485, 8)]
)
def test_topic_corpora_have_their_published_counts(corpora, name, size, classes):
    actual = [
        message.label for message in read_sources(corpora / f"topics/{name}.csv").read_labelled()
    ]
    assert (len(actual), len(set(actual))) == (size, classes)


@pytest.fixture
def empty_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("Maildir/cur", "Maildir/new", "Maildir/tmp", "directory"):
        os.makedirs(name)
    write_files(tmp_path, {"empty.mbox": "", "header.csv": "id,text\n"})
    write_copies(tmp_path, "Maildir/dovecot.index Maildir/cur/1:2,ST")


@pytest.mark.usefixtures("empty_sources")
@pytest.mark.parametrize("source", EMPTY_SOURCES)
def test_classify_of_an_empty_source_prints_nothing(model, source):
    result = run_spamnb("classify", source, "--model", model)
    assert (result.stdout, result.stderr) == (b"", b"")


@pytest.mark.usefixtures("empty_sources")
@pytest.mark.parametrize("source", EMPTY_SOURCES[:-1])
def test_empty_source_yields_nothing(source):
    assert list(read_sources(source)) == []


@pytest.mark.usefixtures("empty_sources")
@pytest.mark.parametrize("source", EMPTY_SOURCES)
@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_training_on_an_empty_source_is_an_error(command, source):
    assert f"{source}: no messages" in run_failing(command, source)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("1.png", b"\x89PNG", "not mail"),
        ("1.pst", b"!BDN", "PST or OST cannot be read"),
        ("1.gz", gzip.compress(HAM)[:-12], "unreadable"),
        ("1.csv", "", "empty"),
        ("1.csv", "id,text\n1,\n", "no text"),
        ("1.csv", "alice,hello\n", "only a header"),
    ],
    ids=range(6),
)
def test_source_with_only_unreadable_files_is_an_error(tmp_path, name, content, reason):
    with pytest.raises(SourceError, match=f"no messages .*{reason}"):
        list(read_sources(write_files(tmp_path, {name: content})))


def test_model_as_the_only_source_is_an_error(model):
    with pytest.raises(SourceError, match="no messages"):
        list(read_sources(model, exclude=model))
