"""Files that spamnb 0.2 wrote give the results that 0.2 recorded for them."""

import io
import json
import lzma
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from scripts.write_fixtures import (
    MAIL,
    MIXED_TABLE,
    MODEL_RECIPES,
    OBJECT_RECIPES,
    TICKETS,
    link_inputs,
    read_column,
)
from spamnb import SpamFilter, read_sources
from spamnb.mail.detection import is_mail
from spamnb.mail.message import has_header
from tests.support import ROOT, run_spamnb

MODEL_DIRECTORY = ROOT / "tests/fixtures/format2/models"
OBJECT_DIRECTORY = ROOT / "tests/fixtures/format2/objects"
MODELS = {recipe.name: recipe for recipe in MODEL_RECIPES}
# 0.2 gave some rows of these models ids that depended on the order of training.
ORDER_DEPENDENT_MODELS = ("table", "mail_table", "table_mail_table")

STORED_TOLERANCE = 1e-6
# A fit sums float32 values, so its result depends on the CPU's BLAS kernels.
FIT_TOLERANCE = 1e-4


def parametrize_recipes(recipes):
    return pytest.mark.parametrize("recipe", recipes, ids=lambda recipe: recipe.path)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    link_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)


def extract_fixture(directory, name):
    """Decompress a fixture into the working directory, and return its contents."""
    contents = lzma.decompress((directory / f"{name}.xz").read_bytes())
    Path(name).write_bytes(contents)
    return contents


def extract_base(recipe):
    if recipe.base:
        extract_fixture(MODEL_DIRECTORY, MODELS[recipe.base].path)


def extract_model(recipe):
    extract_base(recipe)
    extract_fixture(MODEL_DIRECTORY, recipe.path)


def load_results(directory, recipe, stage):
    return json.loads((directory / f"{recipe.name}.json").read_text(encoding="utf-8"))[stage]


def approximate_floats(expected, tolerance):
    """Return `expected` with each nested float replaced by a `pytest.approx`."""
    if isinstance(expected, dict):
        return {key: approximate_floats(value, tolerance) for key, value in expected.items()}
    if isinstance(expected, list):
        return [approximate_floats(value, tolerance) for value in expected]
    if isinstance(expected, float):
        return pytest.approx(expected, rel=tolerance, abs=tolerance)
    return expected


def query_model(recipe):
    """Return the results of `recipe`, without the keys that 0.2 lacked."""
    results = recipe.query_model(run_spamnb)
    assert not any(results["info"].pop("senders").values())
    is_spam_task = results["info"]["messages"].keys() == {"ham", "spam"}
    assert results["info"]["settings"].pop("task") == ("spam" if is_spam_task else "classes")
    del results["info"]["table_schema"]
    assert all(each.pop("reason") == "content" for each in results["verdicts"])
    for explanation in results.get("explanations", ()):
        assert (explanation.pop("reason"), explanation.pop("rule_weight")) == ("content", 0)
    return results


def assert_written_model_matches(recipe, stage):
    """Compare a model that this code wrote with 0.2's, except for its size and versions."""
    actual, expected = query_model(recipe), load_results(MODEL_DIRECTORY, recipe, stage)
    for results in (actual, expected):
        for key in ("bytes", "last_learned", "format", "outdated"):
            del results["info"][key]
    assert actual["info"].pop("base") == (
        (recipe.base and os.path.abspath(MODELS[recipe.base].path)) or None
    )
    assert actual == approximate_floats(expected, FIT_TOLERANCE)


def snapshot_directory():
    return {
        entry.name: (entry.stat().st_mtime_ns, entry.is_file() and Path(entry).read_bytes())
        for entry in os.scandir()
        if not entry.is_symlink()
    }


def describe_model_layout(connection):
    """Return the names and types under which a model file stores its contents."""
    state = {name: value[:-4] for name, value in connection.execute("SELECT * FROM state")}
    summary = json.loads(state.pop("summary"))
    array_headers = [json.loads(value.partition(b"\0")[0]) for value in state.values()]
    schema = connection.execute("SELECT type, name FROM sqlite_master").fetchall()
    return {
        "application": connection.execute("PRAGMA application_id").fetchone(),
        "schema": {
            name: connection.execute(f"PRAGMA {kind}_info({name})").fetchall()
            for kind, name in schema
        },
        "summary": sorted(summary),
        "settings": summary["settings"],
        "fit": summary["fit"],
        "state": sorted(state),
        "arrays": {name: (dtype, len(shape)) for name, dtype, shape in array_headers},
    }


def read_model_layout(path):
    with closing(sqlite3.connect(path)) as connection:
        return describe_model_layout(connection)


def read_npz_layout(path):
    """Return the JSON keys of a saved estimator, with each value's type."""

    def describe_value(value):
        if not isinstance(value, dict):
            return type(value).__name__
        if "__array__" in value:
            array = arrays[value["__array__"]]
            return array.dtype.str, array.ndim
        return {key: describe_value(item) for key, item in value.items()}

    with np.load(path) as arrays:
        saved = json.loads(arrays["json"].tobytes())
        return saved | {"state": describe_value(saved["state"])}


def parse_export(export, masked_keys=()):
    """Return the lines of an export without the additions of format 3, or `masked_keys`."""
    omitted = {"spamnb", "base", "location", "table_schema", *masked_keys}
    lines = list(map(json.loads, export.splitlines()))
    assert lines[0]["settings"].pop("task", None) is None
    return [{key: value for key, value in line.items() if key not in omitted} for line in lines]


def select_keys(actual, expected):
    """Return the parts of the layout `actual` that `expected` has too."""
    if isinstance(expected, dict):
        return {key: select_keys(actual[key], value) for key, value in expected.items()}
    return [item for item in actual if item in expected] if isinstance(expected, list) else actual


def mask_header_like_rows(records):
    """Sort `records`, and clear the identities of rows that have a header but are not mail.

    Over a base of mail, 0.2 identified those rows as mail. A new model identifies them as text.
    """
    rows = read_sources(MIXED_TABLE)
    sources = {row.source for row in rows if has_header(row.data) and not is_mail(row.data)}
    masked = [r | {"identity": None} if r.get("source") in sources else r for r in records]
    return sorted(masked, key=json.dumps)


@parametrize_recipes(MODEL_RECIPES)
def test_reading_a_model_gives_the_recorded_results_and_changes_no_file(recipe):
    extract_model(recipe)
    expected_export = extract_fixture(MODEL_DIRECTORY, f"{recipe.name}.jsonl")
    expected, files = load_results(MODEL_DIRECTORY, recipe, "stored"), snapshot_directory()

    actual = query_model(recipe)

    assert actual["info"]["integrity"] == "ok"
    assert actual["info"]["last_learned"] == expected["info"]["last_learned"]
    assert actual["info"].pop("base") is None
    if not recipe.is_feature_table:
        expected["info"]["outdated"] = sum(expected["info"]["messages"].values())
    assert actual == approximate_floats(expected, STORED_TOLERANCE)
    assert parse_export(recipe.run_command(run_spamnb, "export -")) == parse_export(expected_export)
    assert snapshot_directory() == files


@parametrize_recipes([recipe for recipe in MODEL_RECIPES if recipe.retraining])
def test_retraining_on_the_same_data_finds_every_message(recipe):
    extract_model(recipe)
    (outcomes,) = recipe.run_json(run_spamnb, recipe.retraining)
    counts = outcomes.pop("messages")
    assert list(outcomes) == ["known" if recipe.is_feature_table else "updated"]
    # Training may remove the rows that 0.2 counted twice.
    if recipe.name != "table_mail_table":
        assert counts == load_results(MODEL_DIRECTORY, recipe, "stored")["info"]["messages"]


@parametrize_recipes([MODELS[name] for name in (*ORDER_DEPENDENT_MODELS, "user")])
def test_label_of_finds_every_row_that_0_2_stored(recipe):
    extract_model(recipe)
    rows = list(read_sources(MIXED_TABLE))
    assert list(map(SpamFilter(recipe.path).label_of, rows)) == [row.label for row in rows]


@pytest.mark.parametrize(
    ("name", "remaining_count"),
    [("table", 0), ("mail_table", 40), ("table_mail_table", 40), ("user", 1)],
)
def test_forgetting_a_table_leaves_none_of_its_rows(name, remaining_count):
    extract_model(recipe := MODELS[name])
    (outcomes,) = recipe.run_json(run_spamnb, f"forget {MIXED_TABLE}")
    assert outcomes["forgotten"] == len(read_column(MIXED_TABLE))
    assert sum(outcomes["messages"].values()) == remaining_count
    assert MIXED_TABLE.encode() not in recipe.run_command(run_spamnb, "export -")
    assert recipe.run_json(run_spamnb, "info")[0]["integrity"] == "ok"


def test_rows_of_a_text_model_are_known_after_it_becomes_a_mail_model():
    extract_model(MODELS["table"])
    spam_filter = SpamFilter("table.db")
    spam_filter.train(MAIL)
    assert spam_filter.train(MIXED_TABLE) == {"updated": len(read_column(MIXED_TABLE))}


def test_retraining_removes_the_rows_that_0_2_counted_twice():
    extract_model(MODELS["table_mail_table"])
    spam_filter = SpamFilter("table_mail_table.db")
    expected = load_results(MODEL_DIRECTORY, MODELS["mail_table"], "stored")["info"]["messages"]
    assert spam_filter.messages != expected
    spam_filter.train(MIXED_TABLE)
    assert spam_filter.messages == expected
    assert spam_filter.info()["integrity"] == "ok"


@pytest.mark.parametrize("copy_index", [0, 1])
def test_removing_a_row_that_was_counted_twice_keeps_its_correction(copy_index):
    export = extract_fixture(MODEL_DIRECTORY, "table_mail_table.jsonl")
    lines = list(map(json.loads, export.splitlines()))
    row = next(row for row in read_sources(MIXED_TABLE) if row.data.startswith("From: visitor"))
    copies = [line for line in lines if line.get("source") == row.source]
    copies[copy_index].update(label="spam", standing="correction")
    spam_filter = SpamFilter()
    spam_filter.import_(io.StringIO("\n".join(map(json.dumps, lines))))
    assert spam_filter.train(MIXED_TABLE)["held"] == 1
    assert spam_filter.label_of(row) == "spam"
    assert sum(spam_filter.messages.values()) == 40 + len(read_column(MIXED_TABLE))


def test_numeric_labels_are_known_and_keep_their_type():
    extract_model(MODELS["topics_numeric"])
    spam_filter = SpamFilter("topics_numeric.db")
    teams = zip(read_column(TICKETS), read_column(TICKETS, "team"), strict=True)
    texts = [text for text, team in teams if team == "billing"]
    assert spam_filter.learn(texts, 20) == {"updated": 30}
    assert spam_filter.messages == {10: 30, 20: 30, 30: 30, 40: 30}
    assert spam_filter.label_of(texts[0]) == spam_filter.classify(texts[0]).label == 20


def test_stored_correction_holds_against_directory_labels():
    extract_model(MODELS["corrections"])
    outcomes = SpamFilter("corrections.db").train("corpora/email")
    assert outcomes == {"updated": 38, "held": 1, "learned": 1}


@parametrize_recipes(MODEL_RECIPES)
def test_updating_a_model_gives_the_recorded_results(recipe):
    extract_model(recipe)
    recipe.apply_step(run_spamnb, recipe.update)
    assert_written_model_matches(recipe, "updated")


@parametrize_recipes(MODEL_RECIPES)
def test_imported_export_is_exported_unchanged(recipe):
    extract_base(recipe)
    export = extract_fixture(MODEL_DIRECTORY, f"{recipe.name}.jsonl")
    recipe.run_command(run_spamnb, f"import {recipe.name}.jsonl")
    assert parse_export(recipe.run_command(run_spamnb, "export -")) == parse_export(export)
    # Importing fits from the start, so it does not reproduce incremental updates.
    if recipe.name not in ("corrections", "user", "topics", *ORDER_DEPENDENT_MODELS):
        assert_written_model_matches(recipe, "stored")


@parametrize_recipes([r for r in MODEL_RECIPES if r.name not in ORDER_DEPENDENT_MODELS])
def test_new_model_has_the_same_stored_keys_and_results(recipe):
    extract_model(recipe)
    expected_layout, masked_keys = read_model_layout(recipe.path), ("learned", "seen", "version")
    expected_records = parse_export(
        extract_fixture(MODEL_DIRECTORY, f"{recipe.name}.jsonl"), masked_keys
    )
    os.remove(recipe.path)

    recipe.build_model(run_spamnb)

    actual_records = parse_export(recipe.run_command(run_spamnb, "export -"), masked_keys)
    assert select_keys(read_model_layout(recipe.path), expected_layout) == expected_layout
    if recipe.name == "user":
        actual_records, expected_records = map(
            mask_header_like_rows, (actual_records, expected_records)
        )
    assert actual_records == expected_records
    assert_written_model_matches(recipe, "stored")


@parametrize_recipes(OBJECT_RECIPES)
def test_loaded_object_gives_the_recorded_results(recipe):
    extract_fixture(OBJECT_DIRECTORY, recipe.path)
    files, instance = snapshot_directory(), recipe.load_object()
    assert type(instance).__name__ == recipe.class_name
    expected = load_results(OBJECT_DIRECTORY, recipe, "stored")
    assert recipe.query_object(instance) == approximate_floats(expected, STORED_TOLERANCE)
    if recipe.update:
        recipe.update(instance)
        expected = load_results(OBJECT_DIRECTORY, recipe, "updated")
        assert recipe.query_object(instance) == approximate_floats(expected, FIT_TOLERANCE)
    assert snapshot_directory() == files


@parametrize_recipes(OBJECT_RECIPES)
def test_new_object_has_the_same_stored_keys_and_results(recipe):
    recipe.save_object(recipe.build())
    expected = load_results(OBJECT_DIRECTORY, recipe, "stored")
    assert recipe.query_object(recipe.load_object()) == approximate_floats(expected, FIT_TOLERANCE)
    if not recipe.is_pickled:
        actual_layout = read_npz_layout(recipe.path)
        extract_fixture(OBJECT_DIRECTORY, recipe.path)
        if recipe.name.startswith("text_classifier"):
            for added_key in ("class_weight", "task", "fitted_task"):
                assert actual_layout["state"].pop(added_key) == "NoneType"
        assert actual_layout == read_npz_layout(recipe.path)
