"""The commands that inspect, audit, copy and shrink a model or its sources."""

import os
import time

from spamnb import SpamFilter
from tests.support import (
    HAM,
    SAMPLE_MAIL_DIRECTORY,
    SPAM,
    run_failing,
    run_json,
    run_spamnb,
    write_files,
)


def test_model_is_trained_queried_exported_imported_and_merged(tmp_path):
    training = run_spamnb("train", SAMPLE_MAIL_DIRECTORY)
    assert b"read 20 ham, 20 spam" in training.stderr
    assert training.stdout == b"40 learned; the model holds 20 ham, 20 spam\n"
    (verdict,) = run_json("classify", "-", input=SPAM)
    assert list(verdict) == ["source", "label", "probability", "score", "reason"]
    assert verdict["score"] == SpamFilter(tmp_path / "default.db").classify(SPAM).score
    assert run_spamnb("classify", "-", input=HAM).stdout.startswith(b"ham     0.0")
    assert b"0 ham, 5 spam" in run_spamnb("explain", "-", input=SPAM).stdout
    assert run_json("train", "--ham", "-", input=SPAM)[0]["learned"] == 1
    assert run_json("audit")[0]["suggested"] == "spam"
    assert run_json("forget", "-", input=SPAM.replace(b"\n", b"\r\n"))[0]["forgotten"] == 1

    imported, merged = tmp_path / "copy.db", tmp_path / "merged.db"
    run_spamnb("import", "--model", imported, input=run_spamnb("export").stdout)
    run_spamnb("merge", "--model", merged, imported, tmp_path / "default.db")
    assert run_json("classify", "--model", merged, "-", input=SPAM) == [verdict]
    (info,) = run_json("info", "--model", merged)
    assert info["messages"] == {"ham": 20, "spam": 20}
    assert "now" in [entry["token"] for entry in info["strongest"]["spam"]]
    assert time.time() - 600 < info["last_learned"] < time.time()
    assert "nothing was pruned" in run_failing("prune", "--older-than", "0d", status=2)


def test_inspect_prints_the_label_text_and_tokens():
    (record,) = run_json("inspect", SAMPLE_MAIL_DIRECTORY / "spam/01.eml")
    assert list(record) == ["source", "label", "subject", "text", "tokens"]
    assert record["label"] == "spam" and "click here" in record["tokens"]


def test_audit_of_sources_creates_no_model(tmp_path):
    write_files(tmp_path, {"wrong": SPAM})
    assert run_json("audit", SAMPLE_MAIL_DIRECTORY, "--ham", tmp_path / "wrong")[0][
        "source"
    ].endswith("wrong")
    assert os.listdir(tmp_path) == ["wrong"]
