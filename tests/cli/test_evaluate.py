import csv
import os
from functools import partial

import pandas as pd
import pytest

from spamnb import evaluate
from tests.evaluation.support import evaluate_multinomial, generate_topic_texts, write_text_table
from tests.support import HAM, SAMPLE_MAIL_DIRECTORY, SPAM, run_json, run_spamnb, write_files


@pytest.mark.parametrize("option", ["--report", "--output"])
def test_output_never_overwrites_a_source_or_a_model(option, tmp_path, model):
    source = write_text_table(tmp_path / "t.csv", *generate_topic_texts(["ham", "spam"]))
    other = write_text_table(tmp_path / "u.csv", *generate_topic_texts(["spam", "ham"]))
    (tmp_path / "link.html").symlink_to(source)
    write_files(tmp_path, {"mail/1": SPAM})
    attempts = [
        ([source], source),
        ([source], tmp_path / "link.html"),
        ([source], model),
        ([source, "--test", other], other),
        ([source, "--spam", tmp_path / "mail"], tmp_path / "mail/1"),
    ]
    for sources, target in attempts:
        original = target.read_bytes()
        stderr = run_spamnb("evaluate", *sources, option, target, status=2).stderr
        assert b"choose another name" in stderr and b": read " not in stderr
        assert target.read_bytes() == original


def test_output_has_a_row_for_each_held_out_test(tmp_path):
    texts, labels = generate_topic_texts(["=cmd()", "b", "c"])
    source = write_text_table(tmp_path / "t.csv", texts, labels)
    options = "--algorithm multinomial --alpha 1 --alpha 2 --seed 0 --output".split()
    run_spamnb("evaluate", source, *options, tmp_path / "scores.csv")
    with open(tmp_path / "scores.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    result = evaluate_multinomial(texts, labels, alpha=[1, 2])
    expected = [
        p for results in (result, *result.compared) for p in results.predictions()["probability"]
    ]
    assert [float(row["probability"]) for row in rows] == pytest.approx(expected)
    assert (rows[0]["label"], rows[0]["source"]) == ("'=cmd()", f"{source}:2")
    assert rows[-1]["settings"] == "multinomial, alpha 2.0"


def test_evaluate_prints_json_or_text_metrics():
    (result,) = run_json(
        "evaluate",
        "--spam",
        SAMPLE_MAIL_DIRECTORY / "spam",
        "--ham",
        SAMPLE_MAIL_DIRECTORY / "ham",
        "--seed",
        0,
    )
    assert result["error_interval"][0] <= result["error_rate"] < 0.1
    output = run_spamnb(
        "evaluate", SAMPLE_MAIL_DIRECTORY, "--holdout", "10", "--seed", "7"
    ).stdout.decode()
    assert all(word in output for word in ("seed 7", "error rate", "precision", "recall"))


def test_test_source_statistics_are_printed_with_escaped_names(tmp_path):
    for label, message in (("spam", SPAM), ("ham", HAM)):
        (tmp_path / label).mkdir()
        (tmp_path / label / "message.eml").write_bytes(message)
    (tmp_path / "spam" / "photo\x1b[2J").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(200))
    stderr = run_spamnb("evaluate", SAMPLE_MAIL_DIRECTORY, "--test", tmp_path).stderr.decode()
    assert "\x1b" not in stderr and r"photo\x1b[2J" in stderr
    assert "read 1 ham, 1 spam; skipped 1" in stderr


TABLE_READERS = {
    ".csv": pd.read_csv,
    ".tsv": partial(pd.read_csv, sep="\t"),
    ".json": pd.read_json,
    ".jsonl": partial(pd.read_json, lines=True),
    ".parquet": pd.read_parquet,
    ".xlsx": partial(pd.read_excel, engine="openpyxl"),
}


def build_predictions_frame(evaluation):
    frames = [
        pd.DataFrame(results.predictions()).assign(settings=results.name)
        for results in (evaluation, *evaluation.compared)
    ]
    return pd.concat(frames, ignore_index=True)


@pytest.mark.parametrize("suffix", [*TABLE_READERS, ".XLSX"])
def test_output_has_the_format_that_its_suffix_names(tmp_path, suffix):
    source = write_text_table(tmp_path / "t.csv", *generate_topic_texts(["café", "a, b", "c"]))
    options = "--algorithm multinomial --alpha 1 --alpha 2 --seed 0 --output".split()
    run_spamnb("evaluate", source, *options, path := tmp_path / f"scores{suffix}")
    evaluation = evaluate(source, algorithm="multinomial", alpha=[1.0, 2.0], seed=0)
    actual, expected = TABLE_READERS[suffix.lower()](path), build_predictions_frame(evaluation)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


@pytest.mark.parametrize("suffix", TABLE_READERS)
@pytest.mark.parametrize("classes", [[10, 9, 2], [False, True]], ids=["int", "bool"])
def test_write_predictions_keeps_the_label_type(tmp_path, suffix, classes):
    evaluation = evaluate_multinomial(*generate_topic_texts(classes))
    evaluation.write_predictions(path := tmp_path / f"scores{suffix}")
    actual = TABLE_READERS[suffix](path).label.tolist()
    assert repr(actual) == repr(evaluation.predictions()["label"].tolist())


@pytest.mark.parametrize("name", ["scores.xls", "scores.ods", "scores.csv.gz"])
def test_unsupported_output_suffix_is_refused_before_any_source_is_read(tmp_path, name):
    options = ["--output", tmp_path / name, "--report", tmp_path / "report.html"]
    result = run_spamnb("evaluate", SAMPLE_MAIL_DIRECTORY, *options, status=2)
    (error,) = result.stderr.decode().splitlines()
    assert "cannot write" in error and ".parquet" in error
    assert not result.stdout and os.listdir(tmp_path) == []
