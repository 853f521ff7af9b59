import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from spamnb import NBSVM, MultinomialNB, SpamnbError, Vectorizer
from tests.support import ROOT, SAMPLE_MAIL_DIRECTORY

PATHS = sorted(SAMPLE_MAIL_DIRECTORY.glob("*/*"))
TEXTS = [" ".join(path.read_text().split()) for path in PATHS]
LABELS = [path.parent.name for path in PATHS]


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"binary": True},
        {"ngram_range": (1, 3)},
        {"ngram_range": (2, 2), "min_df": 2},
        {"max_df": 0.5},
        {"min_df": 0.2, "lowercase": False},
        {"stop_words": ["the", "now"]},
        {"analyzer": "char", "ngram_range": (2, 4)},
        {"vocabulary": ["now", "cash", "never"]},
        {"vocabulary": {"now": 1, "cash": 0}},
        {"tokenizer": str.split, "ngram_range": (1, 2)},
        {"vocabulary": {"now", "cash", "a"}},
        {"token_pattern": r"(?u)\b\w\w+\b", "tokenizer": None, "ngram_range": (1, 2)},
        {"token_pattern": r"(\w+)ing\b"},
        {"strip_accents": "unicode"},
        {"strip_accents": "ascii", "lowercase": False},
        {"strip_accents": str.swapcase},
        {"preprocessor": str.upper, "strip_accents": "ascii"},
        {"analyzer": "char_wb", "ngram_range": (2, 5)},
        {"analyzer": "char_wb", "ngram_range": (4, 6), "stop_words": ["the"]},
        {"dtype": np.float32},
        {"dtype": np.uint8, "binary": True},
    ],
)
@pytest.mark.filterwarnings("ignore:The parameter")
def test_equals_count_vectorizer(parameters):
    vectorizer = Vectorizer(**{"tokenizer": "simple"} | parameters)
    reference = CountVectorizer(**{"token_pattern": r"\w{3,}"} | parameters)
    texts = [*TEXTS[::2], "Crème BRÛLÉE naïve ﬁsh Straße", "Ελλάδα и Россия 图书馆 é"]
    actual, expected = vectorizer.fit_transform(texts), reference.fit_transform(texts)
    assert (actual.format, actual.dtype) == ("csr", expected.dtype)
    assert (actual != expected).nnz == 0
    for matrix in (actual, actual.toarray()):
        tokens = [sorted(row) for row in reference.inverse_transform(expected)]
        assert [sorted(row) for row in vectorizer.inverse_transform(matrix)] == tokens
    assert vectorizer.get_feature_names_out().tolist() == reference.get_feature_names_out().tolist()
    unseen = [*TEXTS[1::2], "", "zzzz"]
    assert (vectorizer.transform(unseen) != reference.transform(unseen)).nnz == 0


def test_save_and_load_preserve_parameters_and_document_frequencies(tmp_path):
    parameters = {"ngram_range": (1, 2), "min_df": 2, "max_df": 0.5, "dtype": np.float32}
    original = Vectorizer(stop_words=["the"], token_pattern=r"\w+", **parameters).fit(TEXTS[:20])
    original.save(tmp_path / "saved")
    loaded = Vectorizer.load(tmp_path / "saved")
    assert loaded.get_params() == original.get_params()
    assert loaded.tokenizer_ == original.tokenizer_
    expected = original.partial_fit(TEXTS[20:]).transform(TEXTS)
    assert (loaded.partial_fit(TEXTS[20:]).transform(TEXTS) != expected).nnz == 0


def test_save_rejects_a_callable_parameter(tmp_path):
    with pytest.raises(SpamnbError, match="never code"):
        Vectorizer(tokenizer=str.split).fit(TEXTS).save(tmp_path / "saved")


@pytest.mark.parametrize(
    "documents",
    ["one string", ["a", 7], pd.DataFrame({"text": ["a"]}), pl.DataFrame({"text": ["a"]})],
)
def test_input_other_than_a_sequence_of_documents_is_rejected(documents):
    with pytest.raises(ValueError, match="document"):
        Vectorizer().fit(documents)


def to_reverse_indexed_series(values):
    return pd.Series(values, index=range(len(values), 0, -1))


@pytest.mark.parametrize("to_column", [list, to_reverse_indexed_series])
def test_pipeline_supports_cross_validation(to_column):
    texts, labels = to_column(TEXTS), to_column(LABELS)
    assert cross_val_score(make_pipeline(Vectorizer(), NBSVM()), texts, labels).mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("to_column", [list, to_reverse_indexed_series])
def test_pipeline_supports_parallel_grid_search(to_column):
    texts, labels = to_column(TEXTS), to_column(LABELS)
    grid = {"vectorizer__ngram_range": [(1, 1), (1, 2)], "multinomialnb__alpha": [0.1, 1]}
    search = GridSearchCV(make_pipeline(Vectorizer(), MultinomialNB()), grid, cv=3, n_jobs=2)
    assert search.fit(texts, labels).predict(["Claim your free cash"]).tolist() == ["spam"]


@pytest.mark.filterwarnings("error")
def test_metadata_routing_does_not_change_scores():
    pipeline = make_pipeline(Vectorizer(), MultinomialNB())
    expected = cross_val_score(pipeline, TEXTS, LABELS).tolist()
    with sklearn.config_context(enable_metadata_routing=True):
        assert cross_val_score(pipeline, TEXTS, LABELS).tolist() == expected


@pytest.mark.parametrize("to_column", [pd.Series, pl.Series, np.array, iter, tuple])
def test_column_types_give_the_same_matrix_as_a_list(to_column):
    expected = Vectorizer().fit_transform(TEXTS)
    assert (Vectorizer().fit_transform(to_column(TEXTS)) != expected).nnz == 0


@pytest.mark.parametrize(
    "to_column", [list, pd.Series, pl.Series, lambda texts: pd.Series(texts, dtype="string")]
)
def test_missing_document_error_names_the_row(to_column):
    with pytest.raises(SpamnbError, match=r"row 5000 .* missing"):
        Vectorizer().fit(to_column(["a"] * 5000 + [None]))


def test_failed_fit_leaves_the_vocabulary_unchanged():
    invalid_documents = [*(f"w{n}" for n in range(9000)), None]
    with pytest.raises(SpamnbError):
        (vectorizer := Vectorizer()).fit(invalid_documents)
    assert not hasattr(vectorizer, "vocabulary_")
    with pytest.raises(SpamnbError):
        vectorizer.set_params(min_df=0).fit(["a"]).partial_fit(invalid_documents)
    assert vectorizer.transform(["w9 a"]).toarray().tolist() == [[1]]
    assert vectorizer.partial_fit(["w7"]).get_feature_names_out().tolist() == ["a", "w7"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"vocabulary": {"a": 0, "b": 5}}, "0 to 1, but no token has column 1"),
        ({"vocabulary": {"a": 1, "b": 1}}, "no token has column 0"),
        ({"vocabulary": ["a", "a", "b"]}, "twice"),
        ({"vocabulary": "ab"}, "list of tokens"),
        ({"token_pattern": "(a)(b)"}, "one capturing group"),
        ({"token_pattern": "("}, "not a regular expression"),
        ({"stop_words": "french"}, "french"),
    ],
)
def test_invalid_parameters_are_rejected(parameters, message):
    with pytest.raises(SpamnbError, match=message):
        Vectorizer(**parameters).fit(["a b"])


@pytest.mark.parametrize("to_column", [list, iter])
def test_auto_tokenizer_is_chosen_by_the_first_fit(to_column):
    message = "Subject: hi\nContent-Transfer-Encoding: base64\n\nY2FzaA=="
    image_message = "Subject: hi\nContent-Type: image/png\n\ncash"
    text_vectorizer = Vectorizer().fit(to_column([message, "cash", "lunch"]))
    mail_vectorizer = Vectorizer().fit(to_column([message, "cash"]))
    assert (text_vectorizer.tokenizer_, mail_vectorizer.tokenizer_) == ("text", "mail")
    matrix = text_vectorizer.partial_fit([message]).transform([image_message])
    assert matrix[0, text_vectorizer.vocabulary_["cash"]] == 1
    assert mail_vectorizer.transform([message])[0, mail_vectorizer.vocabulary_["cash"]] == 1


def test_auto_tokenizer_samples_the_whole_list():
    assert Vectorizer().fit(["Subject: hi"] * 300 + ["hello"] * 700).tokenizer_ == "text"


def test_partial_fits_of_vectorizer_and_classifier_equal_one_fit():
    vectorizer, model = Vectorizer(), MultinomialNB()
    for start in range(4):
        matrix = vectorizer.partial_fit(TEXTS[start::4]).transform(TEXTS[start::4])
        model.partial_fit(matrix, LABELS[start::4], classes=["ham", "spam"])
    pipeline = make_pipeline(Vectorizer(), MultinomialNB()).fit(TEXTS, LABELS)
    actual = model.predict_log_proba(vectorizer.transform(TEXTS))
    assert actual == pytest.approx(pipeline.predict_log_proba(TEXTS))


def test_version_0_1_file_keeps_its_frequencies_and_tokenizer():
    # The file has min_df=2, and was fitted to "win cash" and "win lunch".
    loaded = Vectorizer.load(ROOT / "tests/features/vectorizer-0.1.npz")
    assert loaded.partial_fit(["cash"]).get_feature_names_out().tolist() == ["win", "cash"]
    message = "Subject: x\nContent-Transfer-Encoding: base64\n\nY2FzaA=="
    assert loaded.transform([message]).toarray().tolist() == [[0, 1]]


def test_fixed_vocabulary_needs_no_fit_and_does_not_grow():
    vectorizer = Vectorizer(vocabulary=["b", "a"])
    assert vectorizer.transform(["a a c"]).toarray().tolist() == [[0, 2]]
    assert vectorizer.partial_fit(["c"]).get_feature_names_out().tolist() == ["b", "a"]
    with pytest.raises(SpamnbError, match="3 columns"):
        vectorizer.inverse_transform(np.ones((1, 3)))


def test_equals_count_vectorizer_across_batches():
    texts = [f"w{n % 700} w{n % 13} w{n % 13} n{n}" for n in range(13_000)]
    vectorizer, expected = Vectorizer(), CountVectorizer().fit_transform(texts)
    for matrix in (vectorizer.fit_transform(texts), vectorizer.transform(iter(texts))):
        assert matrix.shape == expected.shape
        assert (matrix != expected).nnz == 0
