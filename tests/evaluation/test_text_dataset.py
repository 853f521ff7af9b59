import numpy as np
import pytest

from spamnb import evaluate
from spamnb.evaluation import text_dataset
from spamnb.features.feature_set import FeatureSet
from spamnb.model.encoder import DocumentEncoder, EncodedDocuments
from spamnb.sparse import spilled
from spamnb.sparse.csr import CsrArrays


@pytest.mark.parametrize("feature_set", ["words", "filter"])
@pytest.mark.parametrize("batch_size", [7, 300, 10_000])
def test_columns_are_numbered_in_key_order(feature_set, batch_size, monkeypatch):
    monkeypatch.setattr(text_dataset, "MAX_TABLE_CELLS", batch_size)
    generator = np.random.default_rng(0)
    distinct_keys = np.append(generator.integers(2**40, size=500), [0, 2**32, 2**40 - 1])
    keys = generator.permutation(distinct_keys.astype(np.uint64).repeat(2))
    builder = text_dataset.MatrixBuilder(DocumentEncoder(FeatureSet(feature_set)))
    no_rows = np.zeros(0, np.intp)
    for lengths, batch_keys in zip(
        [[400, 0], [300], [306]], np.split(keys, [400, 700]), strict=True
    ):
        X, column_keys = CsrArrays.from_lengths(lengths, batch_keys).compact_columns()
        if feature_set == "filter":
            X = X._replace(flags=np.zeros(len(batch_keys), np.uint8))
        builder.add_batch(EncodedDocuments(X, X.slice_rows(0, 0), column_keys, no_rows, no_rows))
    matrix = builder.build(keep_keys=True)
    assert matrix.column_count == 503
    assert matrix.documents.X.row_lengths.tolist() == [400, 0, 300, 306]
    assert matrix.documents.X.indices.tolist() == np.unique(keys, return_inverse=True)[1].tolist()


@pytest.mark.parametrize("algorithm", ["default", "nbsvm"])
@pytest.mark.parametrize("classes", [["ham", "spam"], ["a", "b", "c"]])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_online_scores_stay_valid_while_the_fit_lags_behind_the_counts(algorithm, classes):
    labels = classes * 45
    texts = [f"always {label} {label}x row{row}" for row, label in enumerate(labels)]
    result = evaluate(messages=texts, labels=labels, algorithm=algorithm, online=True)
    assert result.predictions()["label_probability"][30:].min() > 0.6


@pytest.mark.parametrize("options", [{}, {"algorithm": "nbsvm"}, {"online": True}])
@pytest.mark.parametrize("classes", [["ham", "spam"], ["a", "b", "c"]])
def test_results_are_equal_with_the_matrix_on_disk(classes, options, monkeypatch):
    labels = classes * 15
    texts = [f"{label}{row % 4} word{row % 7} " + "x" * row for row, label in enumerate(labels)]
    expected = evaluate(messages=texts, labels=labels, seed=1, **options).predictions()
    monkeypatch.setattr(text_dataset, "_MAX_LOADED_ENTRIES", 0)
    monkeypatch.setattr(spilled, "_MEMORY_LIMIT_BYTES", 0)
    actual = evaluate(messages=texts, labels=labels, seed=1, **options).predictions()
    assert list(actual["label_probability"]) == list(expected["label_probability"])
