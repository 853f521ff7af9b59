import importlib
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support import ROOT

HAM_TEXT = "agenda budget meeting minutes review schedule"
SPAM_TEXT = "bonus casino jackpot lottery prize winner"


@pytest.fixture
def import_script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return importlib.import_module


@pytest.fixture
def protocols(import_script):
    return import_script("experiments.protocols")


def write_dataset(directory, message_count=16, suffix=".eml"):
    """Write spam at even numbers and ham at odd numbers. Dates decrease as numbers increase."""
    for number in range(message_count):
        label, text = ("ham", HAM_TEXT) if number % 2 else ("spam", SPAM_TEXT)
        header = f"To: a@b.example\nDate: 1 Jan {2020 - number} 00:00 +0000\n\n"
        path = directory / label / f"{number:03}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"Subject: {number}\n{header if suffix == '.eml' else ''}{text}\n")
    return directory


@pytest.fixture
def filter_calls(protocols, monkeypatch):
    """The training and test messages of the filter "stub", which flags a final `SPAM_TEXT`."""
    calls = []

    def run_stub(training, test):
        calls.append((training, test))
        mask = np.array([m.data.decode().strip().endswith(SPAM_TEXT) for m in test])
        return protocols.Predictions(mask, mask)

    monkeypatch.setitem(protocols.FILTERS, "stub", run_stub)
    return calls


def test_common_fields_keep_continuation_lines_and_the_body(import_script):
    filters = import_script("experiments.filters")
    data = b"Received: a\r\n From: b\r\nSUBJECT: c\r\n\td\r\nTo: e\r\nContent-ID: f\r\n\r\nTo: g\n"
    (message,) = filters.keep_common_fields([filters.Message(Path("ham/0.eml"), data)])
    assert message.data == b"SUBJECT: c\r\n\td\r\nContent-ID: f\r\n\r\nTo: g\n"


def test_transactional_holds_out_every_fourth_file(protocols, filter_calls, tmp_path):
    write_dataset(tmp_path / "today", 8)
    write_dataset(tmp_path / "bench/spamassassin")
    reasons = {"good_a.eml": "content", "good_b.eml": "reply", "forged_c.eml": "content"}
    cases = {name: {"reason": reason} for name, reason in reasons.items()}
    (tmp_path / "expected.json").write_text(json.dumps({"cases": cases}))
    (tmp_path / "good_a.eml").write_text(f"Subject: a\n\n{SPAM_TEXT}")

    metrics = protocols.measure_transactional("stub", tmp_path / "bench", tmp_path)

    expected = {"development": (0, 100), "held-out": (0, 100), "cases": (1, 1), "spam": (2, 2)}
    for group, counts in expected.items():
        assert (metrics[f"today: {group}"], metrics[f"today: {group} total"]) == counts
    assert metrics["spamassassin: spam total"] == 4
    assert [message.number for message in filter_calls[0][0]] == [1, 2, 3, 5, 6, 7]
    has_recipient = [any(b"\nTo:" in m.data for m in a + b) for a, b in filter_calls]
    assert has_recipient == [True, True, False]


def test_padding_adds_the_word_count_at_each_position(
    protocols, filter_calls, tmp_path, monkeypatch
):
    monkeypatch.setattr(protocols, "PADDING_TRAINING_COUNT", 3)
    monkeypatch.setattr(protocols, "PADDED_SPAM_COUNT", 2)
    monkeypatch.setattr(protocols, "PADDING_WORD_COUNTS", (4,))

    metrics = protocols.measure_padding_lengths("stub", write_dataset(tmp_path, suffix=".txt"))

    expected = {"ham": 5, "spam": 2, "false positives": 0, "none": 0, "after 4": 2, "before 4": 0}
    assert metrics == expected
    ((training, test),) = filter_calls
    assert sorted(message.number for message in training) == list(range(6))
    for message, number in zip(test[-4:], (6, 8, 6, 8), strict=True):
        assert message.data.startswith(b"Subject: %d\n" % number)
        assert len(message.data.split()) == 2 + len(SPAM_TEXT.split()) + 4


def test_arrival_learns_each_block_or_its_errors_in_date_order(protocols, tmp_path, monkeypatch):
    labels = {11: "spam", 10: "unsure", 9: "unsure", 2: "ham"}
    learned_batches = []

    def classify_stub(_, block):
        return [SimpleNamespace(label=labels.get(m.number, m.path.parent.name)) for m in block]

    def train_stub(_, messages):
        learned_batches.append([message.number for message in messages])

    monkeypatch.setattr(protocols, "classify_messages", classify_stub)
    monkeypatch.setattr(protocols, "train_filter", train_stub)
    monkeypatch.setattr(protocols, "ARRIVAL_TRAINING_COUNT", 2)
    monkeypatch.setattr(protocols, "ARRIVAL_BLOCK_SIZE", 4)

    metrics = protocols.measure_arrival_order("default", write_dataset(tmp_path))

    assert learned_batches[:4] == [[15, 13, 14, 12], [11, 10, 9, 8], [7, 6, 5, 4], [3, 2, 1, 0]]
    assert learned_batches[4:] == [[15, 13, 14, 12], [11, 10, 9], [2]]
    counts = {"false positives": 1, "false negatives": 2, "corrections": 4, "cost": 11}
    assert metrics == {
        f"{mode}: {name}": count
        for mode in protocols.ARRIVAL_MODES
        for name, count in counts.items()
    }


@pytest.mark.slow
def test_the_old_release_ignores_pythonpath_and_is_cached(import_script, tmp_path, monkeypatch):
    write_dataset(tmp_path / "bench/spamassassin", 210)
    (tmp_path / "spamnb.py").write_text("raise ImportError('imported from PYTHONPATH')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    options = ["--only=arrival", "--filter=0.2", f"--old-python={sys.executable}"]
    arguments = [str(tmp_path / "bench"), *options, f"--cache={tmp_path}"]
    result = CliRunner().invoke(import_script("accuracy").main, arguments, catch_exceptions=False)
    assert result.output.count("| Sum | 0 (0, 0, 0) |") == 2
    assert (tmp_path / "arrival/0.2/spamassassin.json").exists()
