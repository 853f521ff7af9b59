import json

import numpy as np
import pytest

from spamnb import evaluate
from spamnb.evaluation import splits
from tests.support import HAM, SAMPLE_MAIL_DIRECTORY, SPAM, generate_messages, write_files


@pytest.mark.parametrize(
    "protocol", [{"folds": 4}, {"holdout": 0.3, "repeats": 5}, {"online": True}]
)
def test_copies_of_a_test_message_are_never_trained_on(protocol):
    """The labels are random, so a low error rate would mean that a copy was trained on."""
    bodies = generate_messages(120)
    labels = np.random.default_rng(0).choice(["ham", "spam"], len(bodies)).tolist()
    copies = [b"From: %d@example.com\n%b" % (n, body) for n in range(3) for body in bodies]
    assert evaluate(messages=copies, labels=labels * 3, seed=0, **protocol).error_rate > 0.35


def test_online_order_is_by_date_or_else_by_file_number(tmp_path):
    dated = {
        "ham/1": b"Date: 2 May 2020 10:00 +0000\n" + HAM,
        "spam/2": b"Date: 1 May 2020 10:00 +0000\n" + SPAM,
    }
    numbered = {"ham/10.txt": HAM, "spam/9.txt": SPAM}
    for name, files in (("dated", dated), ("numbered", numbered)):
        result = evaluate(write_files(tmp_path / name, files), online=True, algorithm="multinomial")
        # The spam is first, so the ham is classified by a model that has only spam.
        assert result.confusion["ham"] == {"ham": 0, "spam": 1}


def test_reported_seed_reproduces_the_splits():
    options = {"algorithm": ["default", "bernoulli"], "holdout": 0.5}
    first = evaluate(SAMPLE_MAIL_DIRECTORY, **options)
    second = evaluate(SAMPLE_MAIL_DIRECTORY, seed=first.seed, **options)
    assert json.dumps(first.to_dict(), allow_nan=False) == json.dumps(second.to_dict())
    sizes = [[sum(row.values()) for row in e.confusion.values()] for e in (first, *first.compared)]
    assert sizes[0] == sizes[1]


def test_folds_are_stratified_and_cover_every_row():
    labels = np.array([0] * 80 + [1] * 20)
    folds = list(splits.draw_folds(np.arange(100), labels, 10, 1, np.random.default_rng(0)))
    assert {tuple(np.bincount(labels[fold])) for fold in folds} == {(8, 2)}
    assert sorted(np.concatenate(folds)) == list(range(100))
