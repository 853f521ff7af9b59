import gzip
import json
import sys

import pytest
from click.testing import CliRunner

from scripts.compare_release import compare_records, main

RECORDS = [{"source": "a", "label": "ham", "score": -200.0, "probabilities": {"x": 0.5}}]


@pytest.mark.parametrize(
    ("change", "expected_difference", "expected_mismatches"),
    [
        ({}, 0, []),
        ({"score": -200.0001}, 5e-7, []),
        ({"probabilities": {"x": 0.75}}, 0.25, ["a: probabilities.x is 0.75, not 0.5"]),
        ({"score": float("nan")}, 0, ["a: score is nan, not -200.0"]),
        ({"label": "spam"}, 0, ["a: label is 'spam', not 'ham'"]),
    ],
)
def test_only_floats_within_the_tolerance_may_differ(
    change, expected_difference, expected_mismatches
):
    difference, mismatches = compare_records([RECORDS[0] | change], RECORDS, 1e-6)
    assert difference == pytest.approx(expected_difference)
    assert mismatches == expected_mismatches


def test_a_missing_or_extra_record_is_a_mismatch():
    assert len(compare_records([], RECORDS, 1e-6)[1]) == 1
    assert len(compare_records(RECORDS * 2, RECORDS, 1e-6)[1]) == 1


@pytest.mark.slow
def test_a_score_that_differs_from_the_cached_one_gives_exit_status_1(tmp_path):
    arguments = [sys.executable, str(tmp_path), "--only", "model/marry", "--cache", str(tmp_path)]
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "0 of 1 rows differ")

    (cache_path,) = tmp_path.rglob("*.json.gz")
    records = json.loads(gzip.decompress(cache_path.read_bytes()))
    records[-1]["probability"] -= 0.001
    cache_path.write_bytes(gzip.compress(json.dumps(records).encode()))
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 1
    assert "1.0e-03  DIFFERENT in 1" in result.stdout
