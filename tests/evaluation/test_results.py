import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from spamnb import evaluate
from tests.evaluation.support import evaluate_multinomial, generate_topic_texts
from tests.support import HAM, SAMPLE_MAIL_DIRECTORY, SPAM, run_spamnb, write_files


def test_multiclass_metrics_agree_with_the_predictions():
    texts, labels = generate_topic_texts([f"class{n:02}" for n in range(12)])
    result = evaluate_multinomial(texts, labels)
    predictions = pd.DataFrame(result.predictions())
    assert predictions.row.tolist() == list(range(96)) and predictions.label.tolist() == labels
    assert predictions.source[7] == "message 7" and sorted(set(predictions.run)) == [0, 1, 2, 3, 4]
    errors = predictions[predictions.label != predictions.predicted]
    assert 0 < result.error_rate == len(errors) / 96
    assert result.macro_f1 == pytest.approx(
        reference.f1_score(predictions.label, predictions.predicted, average="macro")
    )
    assert list(result.f1.values()) == pytest.approx(
        reference.f1_score(predictions.label, predictions.predicted, average=None)
    )
    assert result.log_loss.value == pytest.approx(-np.log(predictions.label_probability).mean())
    pair_counts = errors.value_counts(["label", "predicted"])
    assert {(a, b): n for a, b, n in result.confusions} == pair_counts.to_dict()
    assert [times for _, _, times in result.confusions] == pair_counts.tolist()
    assert result.misclassified == [
        (t.source, t.label, t.predicted, 1) for t in errors.itertuples()
    ]
    assert result.positive is result.ranking_error is result.verdicts is result.cutoff_at is None


def test_any_two_classes_have_ranking_metrics_and_cutoffs():
    result = evaluate_multinomial(*generate_topic_texts(["billing", "urgent"], 60), ham_lost=0.2)
    predictions = pd.DataFrame(result.predictions())
    assert predictions.probability.min() >= 0.5
    urgent = predictions.probability.where(
        predictions.predicted == "urgent", 1 - predictions.probability
    )
    assert result.positive == "urgent" and result.verdicts is None
    auc = reference.roc_auc_score(predictions.label == "urgent", urgent)
    assert result.ranking_error.value == pytest.approx(1 - auc, abs=1e-3)
    assert list(result.cutoff_at) == list(result.spam_missed_at) == ["0.1%", "1%", "20%"]
    flagged_rates = (
        (urgent >= result.cutoff_at["20%"].probability).groupby(predictions.label).mean()
    )
    assert flagged_rates["billing"] == result.cutoff_at["20%"].ham_lost.value <= 0.2
    assert 1 - flagged_rates["urgent"] == pytest.approx(result.spam_missed_at["20%"].value)
    assert "urgent missed at 20% of billing lost" in dict(result.figures())


def test_intervals_are_wide_for_forty_messages():
    result = evaluate(SAMPLE_MAIL_DIRECTORY, algorithm="multinomial", seed=0, folds=4, repeats=10)
    assert result.tests == 400 and result.error_interval[1] > 0.1
    assert result.ranking_error.high > 0.1 and result.spam_missed_at["0.1%"].high == 1
    assert result.cutoff_at["0.1%"].ham_lost.high > 0.2
    assert b"0.00% to 0.00%" not in run_spamnb("evaluate", SAMPLE_MAIL_DIRECTORY).stdout


def test_verdict_counts_follow_the_cutoffs():
    result = evaluate_multinomial(
        *generate_topic_texts(["ham", "spam"], 30), spam_cutoff=0.7, ham_cutoff=0.45
    )
    predictions = pd.DataFrame(result.predictions())
    for label, counts in result.verdicts.items():
        probabilities = predictions.probability[predictions.label == label]
        assert (counts["ham"], counts["spam"]) == (
            (probabilities <= 0.45).sum(),
            (probabilities >= 0.7).sum(),
        )


def test_test_source_with_one_class_has_no_ranking_metrics(tmp_path):
    write_files(tmp_path, {"new/spam/1": SPAM, "new/spam/2": HAM})
    result = evaluate(
        SAMPLE_MAIL_DIRECTORY, test=tmp_path / "new", algorithm="bernoulli", report=tmp_path / "r"
    )
    assert (result.error_rate, result.ranking_error) == (0.5, None)
    assert result.predictions()["row"].tolist() == [0, 1]


def test_result_has_a_short_repr_and_can_be_pickled():
    result = evaluate_multinomial(*generate_topic_texts(["a", "b", "c"]), alpha=[1, 2])
    assert repr(result).startswith("<Evaluation of 24 tests, 3 classes; multinomial, alpha 1")
    assert f"error rate {result.error_rate:.2%}" in repr(result) and len(repr(result)) < 250
    serialized = json.dumps(result.to_dict(), allow_nan=False)
    assert json.dumps(pickle.loads(pickle.dumps(result)).to_dict()) == serialized
