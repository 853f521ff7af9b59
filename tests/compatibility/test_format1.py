"""Models, exports and verdicts that version 0.1 wrote. The fixtures are never regenerated."""

import json
import os
import shutil
import sqlite3

import pytest

from spamnb import SpamFilter
from tests.storage.support import classify_as_nobody, create_public_copy, learn_until_killed
from tests.support import (
    CASES,
    HAM,
    ROOT,
    SAMPLE_MAIL_DIRECTORY,
    SPAM,
    TABLES,
    run_json,
    run_spamnb,
)

FIXTURE_DIRECTORY = ROOT / "tests/fixtures/format1"
RECORDED_VERDICTS = json.loads((FIXTURE_DIRECTORY / "verdicts.json").read_text())


def copy_fixture(name, directory):
    return shutil.copy(FIXTURE_DIRECTORY / f"{name}.db", directory / "released.db")


def get_source(algorithm):
    return (
        TABLES / "iris.csv" if algorithm in ("categorical", "gaussian") else SAMPLE_MAIL_DIRECTORY
    )


def classify_source(path, algorithm):
    verdicts = run_json("classify", get_source(algorithm), "--model", path)[::5]
    return [[verdict["label"], verdict["score"]] for verdict in verdicts]


@pytest.mark.parametrize("algorithm", RECORDED_VERDICTS)
def test_model_is_read_unchanged_and_equals_a_new_model_after_retraining(algorithm, tmp_path):
    path, imported, fresh = copy_fixture(algorithm, tmp_path), tmp_path / "i.db", tmp_path / "f.db"
    actual, (info,) = classify_source(path, algorithm), run_json("info", "--model", path)
    assert (info["format"], info["integrity"]) == (1, "ok")
    assert info["outdated"] == (40 if get_source(algorithm) == SAMPLE_MAIL_DIRECTORY else 0)
    assert [label for label, _ in actual] == [label for label, _ in RECORDED_VERDICTS[algorithm]]
    if algorithm not in ("default", "nbsvm"):
        assert [s for _, s in actual] == pytest.approx(
            [s for _, s in RECORDED_VERDICTS[algorithm]], 0.02
        )
    assert path.read_bytes() == (FIXTURE_DIRECTORY / f"{algorithm}.db").read_bytes()
    assert os.listdir(tmp_path) == [path.name]

    run_spamnb("import", FIXTURE_DIRECTORY / f"{algorithm}.jsonl", "--model", imported)
    assert classify_source(imported, algorithm) == actual
    run_spamnb("train", get_source(algorithm), "--algorithm", algorithm, "--model", fresh)
    for old in (path, imported):
        run_spamnb("train", get_source(algorithm), "--model", old)
        (info,) = run_json("info", "--model", old)
        assert (info["format"], info["outdated"], info["integrity"]) == (3, 0, "ok")
        assert classify_source(old, algorithm) == classify_source(fresh, algorithm)


def test_first_update_migrates_format_1_and_keeps_other_feature_versions(tmp_path):
    spam_filter = SpamFilter(copy_fixture("default", tmp_path), tokenizer="mail")
    assert spam_filter.learn(HAM, "ham") == {"learned": 1}
    assert [spam_filter.info()[key] for key in ("format", "outdated")] == [3, 40]
    assert spam_filter.train(SAMPLE_MAIL_DIRECTORY / "spam") == {"updated": 20}
    assert spam_filter.forget(SAMPLE_MAIL_DIRECTORY / "ham/01.eml") == {"forgotten": 1}
    assert [spam_filter.info()[key] for key in ("outdated", "integrity")] == [19, "ok"]
    assert [spam_filter.classify(message).label for message in (SPAM, HAM)] == ["spam", "ham"]


def test_message_whose_identity_changed_is_not_counted_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    old, fresh = SpamFilter(copy_fixture("report", tmp_path)), SpamFilter()
    report_path = (CASES / "report_wrapped_original.eml").relative_to(ROOT)
    assert old.train("corpora/email", spam=report_path) == {"updated": 41}
    fresh.train("corpora/email", spam=report_path)
    assert old.classify(SPAM) == fresh.classify(SPAM)


def test_read_only_user_can_classify(tmp_path):
    with create_public_copy(copy_fixture("default", tmp_path)) as path:
        # Each process refits the model, and the last digits depend on its BLAS thread count.
        assert classify_as_nobody(path) == pytest.approx(SpamFilter(path).classify(SPAM).score)
        assert path.read_bytes() == (FIXTURE_DIRECTORY / "default.db").read_bytes()


def test_write_ahead_log_is_recovered(tmp_path):
    connection = sqlite3.connect(path := copy_fixture("default", tmp_path))
    connection.execute("PRAGMA journal_mode = WAL")
    with connection:
        connection.execute("UPDATE messages SET source = 'in the log'")
    for suffix in ("", "-wal"):
        shutil.copy(f"{path}{suffix}", tmp_path / f"crashed.db{suffix}")
    connection.close()
    for _ in ("before the migration", "after it"):
        assert (
            run_spamnb("export", "--model", tmp_path / "crashed.db").stdout.count(b"in the log")
            == 40
        )
        run_spamnb("train", "--model", tmp_path / "crashed.db", "--ham", "-", input=HAM)
    assert sorted(os.listdir(tmp_path)) == ["crashed.db", "released.db"]


@pytest.mark.slow
@pytest.mark.parametrize("message_count", [1, 40], ids=["in place", "in a working copy"])
@pytest.mark.parametrize("size_fraction", [0.3, 0.9, 1.0, 1.05])
def test_kill_during_the_migration_loses_no_message(tmp_path, message_count, size_fraction):
    path = copy_fixture("default", tmp_path)
    original_export = run_spamnb("export", "--model", path).stdout
    learn_until_killed(path, message_count, int(size_fraction * path.stat().st_size))
    assert run_spamnb("export", "--model", path).stdout == original_export
    assert SpamFilter(path).train(SAMPLE_MAIL_DIRECTORY) == {"updated": 40}
    assert SpamFilter(path).info()["integrity"] == "ok"
    assert os.listdir(tmp_path) == [path.name]
