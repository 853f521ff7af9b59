"""The textbook algorithms count each of several files with equal text."""

import shutil

import pytest

from spamnb import SpamFilter, evaluate, read_sources
from spamnb.parallel.workers import open_process_pool
from tests.model.support import compute_scores, read_identities
from tests.sources.support import build_zip
from tests.support import HAM, SPAM, build_mbox, generate_messages, write_files

FILES = {"ham/1.txt": HAM, "spam/1.txt": b"win cash", "spam/2.txt": b"win cash"}
FILES |= {f"spam/{number}.eml": SPAM for number in range(3)}
EXPECTED_SIZES = {"ham": 1, "spam": 5}


@pytest.fixture
def mail(tmp_path):
    return write_files(tmp_path / "mail", FILES)


@pytest.fixture
def bernoulli():
    return SpamFilter(algorithm="bernoulli")


@pytest.mark.parametrize("algorithm", ["bernoulli", "multinomial", "complement"])
def test_each_file_is_learned_once_and_forgotten(mail, algorithm):
    model = SpamFilter(algorithm=algorithm)
    assert model.train(mail) == {"learned": 6}
    assert model.train(shutil.move(mail, mail.with_name("renamed"))) == {"known": 6}
    assert model.messages == EXPECTED_SIZES
    assert model.forget(read_sources(mail.with_name("renamed"))) == {"forgotten": 6}


@pytest.mark.parametrize("algorithm", ["default", "nbsvm"])
def test_calibrated_algorithms_count_copies_once(mail, algorithm):
    assert SpamFilter(algorithm=algorithm).train(mail) == {"learned": 3, "known": 3}


@pytest.mark.parametrize("name", ["mail", "mail.zip", "spam.mbox"])
def test_file_that_is_named_twice_counts_once(tmp_path, mail, bernoulli, name):
    write_files(tmp_path, {"mail.zip": build_zip(FILES), "spam.mbox": build_mbox(*[SPAM] * 5)})
    (link := tmp_path / f"link-{name}").symlink_to(tmp_path / name)
    paths = [tmp_path / name, link, f"{tmp_path}/./{name}"]
    bernoulli.train(*paths)
    assert bernoulli.messages["spam"] == 5
    bernoulli.forget(read_sources(*paths))
    assert bernoulli.messages["spam"] == 0


def test_equal_files_count_in_both_classes_in_any_order(mail, bernoulli):
    write_files(mail, {"ham/2.eml": SPAM})
    assert bernoulli.train(mail / "spam", mail / "ham") == {"learned": 7}
    assert bernoulli.train(mail / "ham", mail / "spam") == {"known": 7}


def test_model_that_counted_copies_once_equals_a_new_one_after_retraining(mail, bernoulli):
    for name in reversed(FILES):
        bernoulli.learn(mail / name, name.partition("/")[0], correction=False)
    assert bernoulli.train(mail) == {"known": 3, "learned": 3}
    new = SpamFilter(algorithm="bernoulli")
    new.train(mail)
    assert read_identities(bernoulli) == read_identities(new)
    assert compute_scores(bernoulli) == compute_scores(new)


@pytest.mark.parametrize("is_explicit", [False, True])
def test_copies_in_the_mailboxes_of_an_account_are_one_message(tmp_path, bernoulli, is_explicit):
    files = {
        "cur/1:2,S": HAM,
        ".Archive/cur/2:2,S": HAM,
        "cur/3:2,S": SPAM,
        ".Junk/cur/4:2,S": SPAM,
    }
    account = write_files(tmp_path / "Maildir", files)
    if is_explicit:
        outcomes = bernoulli.train(ham=account, spam=account / ".Junk")
    else:
        outcomes = bernoulli.train(account)
    assert outcomes == {"learned": 1, "known": 1, "conflicting": 1}


def test_workers_number_copies_across_batches(tmp_path, bernoulli):
    texts = list(generate_messages(3, words=3000))
    write_files(tmp_path, {f"spam/{number}": texts[number % 3] for number in range(150)})
    assert len(list(read_sources(tmp_path).plan_work_units(labelled_only=True))) > 3
    with open_process_pool(2) as executor:
        assert bernoulli.train(tmp_path, executor=executor) == {"learned": 150}
        assert bernoulli.train(tmp_path) == {"known": 150}
        assert bernoulli.forget(read_sources(tmp_path), executor) == {"forgotten": 150}


def test_textbook_corpus_has_25_messages_in_each_class(corpora, bernoulli):
    bernoulli.train(corpora / "mlia/email")
    assert bernoulli.messages == {"ham": 25, "spam": 25}


def test_evaluation_on_test_files_trains_on_every_copy(tmp_path, mail, bernoulli):
    test = write_files(tmp_path / "test", {"spam/1.txt": b"win the report"})
    bernoulli.train(mail)
    predictions = evaluate(mail, test=test, algorithm="bernoulli").predictions()
    assert list(predictions["score"]) == pytest.approx([bernoulli.classify("win the report").score])
