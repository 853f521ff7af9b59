import pytest

from spamnb import read_sources
from spamnb.errors import SourceError
from tests.support import ROOT, run_failing, run_json, skip_unavailable, write_files
from tests.tables.support import build_csv

EXPORTS = ROOT.parent / "shared/cases/exports"


def read_labelled(tmp_path, content, name="t.csv", **options):
    path = write_files(tmp_path, {name: content}) / name
    return list(read_sources(path, **options).read_labelled())


def read_labels(tmp_path, *cells, column="label", **options):
    return [row.label for row in read_labelled(tmp_path, build_csv(column, *cells), **options)]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("a", "b", "a|b"), "t.csv:4: the label 'a|b' seems to be several labels"),
        (("a;b", "b; c", "a;c"), "several labels"),
        (('"a,b"', "b"), "several labels"),
        (("['a']", "['b']"), "is a list"),
        (("[1]", "[]"), "is a list"),
        (("0.12", "0.57", "0.33"), "like a measurement"),
        ([f'"{n},25"' for n in range(30)] * 9, "like a measurement"),
        (range(100, 4000, 37), "like a measurement"),
    ],
)
def test_values_that_are_not_classes_are_refused(tmp_path, cells, cause):
    with pytest.raises(SourceError) as error:
        read_labels(tmp_path, *cells)
    assert cause in str(error.value) and "--any-class" in str(error.value)
    assert len(read_labels(tmp_path, *cells, any_class=True)) == len(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ("billing|refund", "billing|invoice", "billing"),
        ("[deleted]", "kept"),
        ("0.5", "1.5", "4"),
        [str(n) for n in range(77)],
        ("NA", "EU", "APAC"),
    ],
)
def test_unusual_class_names_are_kept(tmp_path, cells):
    assert read_labels(tmp_path, *cells) == list(cells)


@pytest.mark.parametrize("marker", ["NA", "n/a", r"\N"])
@pytest.mark.parametrize("labels", [["spam", "ham"], ["1", "0"], ["3", "4"]])
def test_missing_marker_is_no_class(tmp_path, labels, marker):
    assert read_labels(tmp_path, marker, *labels, marker) == labels


def test_unknown_truth_values_of_a_spam_column_are_named(tmp_path):
    with pytest.raises(SourceError, match="'KYLLÄ' and 'EI'"):
        read_labels(tmp_path, "KYLLÄ", "EI", column="is_spam")


@pytest.mark.parametrize("cells", [["Normal"] * 4, ["Normal"] * 1200, ["Normal", "High"] * 3])
def test_importance_does_not_label_junk(tmp_path, cells):
    path = write_files(tmp_path, {"junk.csv": build_csv("Importance", *cells)}) / "junk.csv"
    assert {row.label for row in read_sources(spam=path).read_labelled()} == {"spam"}
    if len(cells) == 4:
        assert {row.label for row in read_sources(path).read_labelled()} == {"spam"}
    else:
        with pytest.raises(SourceError, match="--label-column, --spam or --ham"):
            list(read_sources(path).read_labelled())


def test_weights_follow_their_rows_and_are_validated(tmp_path):
    content = 'text,label,w\none,a,2\n,a,\ntwo,,x\nthree,b,"0,5"\nfour,b,0\n'
    assert [r.weight for r in read_labelled(tmp_path, content, weight_column="w")] == [2, 0.5, 0]
    for cell in ("-1", "", "nan", '"1,000"'):
        with pytest.raises(SourceError, match="csv:7: the weight"):
            read_labelled(tmp_path, f"{content}five,a,{cell}\n", weight_column="w")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--spam", "outlook_junk.csv"], {"ham": 0, "spam": 6}),
        (["outlook_junk.csv"], "no labels"),
        (["nested_records.json"], "nested"),
        (["list_labels.jsonl"], "is a list"),
        (["missing_marker.csv"], {"ham": 5, "spam": 5}),
        (["truth_values_german.csv"], {"ham": 6, "spam": 6}),
        (["truth_values_letters.csv"], {"ham": 6, "spam": 6}),
    ],
)
def test_export_cases(arguments, expected):
    if not EXPORTS.is_dir():
        skip_unavailable("../shared")
    arguments = "train", *arguments[:-1], EXPORTS / arguments[-1]
    if isinstance(expected, str):
        assert expected in run_failing(*arguments)
    else:
        assert run_json(*arguments)[0]["messages"] == expected
