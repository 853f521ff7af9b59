from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as reference

from spamnb import evaluate
from spamnb.evaluation import metrics
from spamnb.evaluation.predictions import HeldOutPredictions
from tests.support import SAMPLE_MAIL_DIRECTORY


@pytest.mark.parametrize("executor_class", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_parallel_and_serial_splits_give_equal_results(executor_class, monkeypatch):
    monkeypatch.setattr("spamnb.evaluation.predictions._MIN_PARALLEL_WORK", 0)
    options = {"algorithm": ["default", "bernoulli"], "holdout": 7, "repeats": 9, "seed": 1}
    with executor_class(2) as executor:
        spy = Mock(wraps=executor)
        parallel = evaluate(SAMPLE_MAIL_DIRECTORY, executor=spy, **options)
    assert spy.submit.call_count >= 4
    assert parallel.to_dict() == evaluate(SAMPLE_MAIL_DIRECTORY, **options).to_dict()


@pytest.mark.parametrize("class_count", [2, 5])
def test_held_out_predictions_and_their_metrics_equal_scikit_learn(class_count, monkeypatch):
    monkeypatch.setattr("spamnb.evaluation.predictions.MAX_TABLE_CELLS", 300)
    generator = np.random.default_rng(0)
    scores, labels = (
        generator.normal(0, 3, (200, class_count)),
        generator.integers(0, class_count, 200),
    )
    held_out = HeldOutPredictions.from_scores(np.arange(200), labels, np.array_split(scores, 23))
    probabilities, predicted = softmax(scores, axis=1), scores.argmax(axis=1)
    reported = probabilities[:, 1] if class_count == 2 else probabilities.max(axis=1)
    assert expit(held_out.log_odds) == pytest.approx(reported)
    assert held_out.get_positive_outcomes(class_count).tolist() == list(
        labels == (1 if class_count == 2 else predicted)
    )
    loss = metrics.estimate_log_loss(held_out.losses, held_out.log_odds, 200)
    assert loss.low < loss.value == pytest.approx(reference.log_loss(labels, probabilities))
    by_class = metrics.compute_class_metrics(labels, held_out.predicted, class_count)
    *rates, test_counts = reference.precision_recall_fscore_support(labels, predicted)
    assert np.array(by_class) == pytest.approx(np.column_stack([test_counts, *rates]))
    assert metrics.compute_macro_f1(by_class) == pytest.approx(rates[2].mean())
