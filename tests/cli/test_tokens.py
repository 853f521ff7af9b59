"""`spamnb tokens`, and `SpamFilter.get_strongest_tokens`."""

import numpy as np
import pandas
import pytest
from sklearn import naive_bayes

from spamnb import SpamFilter, Vectorizer, read_sources
from spamnb.classifiers.binary.evidence import compute_key_log_odds
from spamnb.classifiers.multiclass import linear
from tests.support import SAMPLE_MAIL_DIRECTORY, TABLES, run_failing, run_json, run_spamnb

TICKETS = TABLES / "tickets.csv"


@pytest.mark.parametrize("source", [SAMPLE_MAIL_DIRECTORY, TICKETS], ids=["mail", "topics"])
@pytest.mark.parametrize("algorithm", ["bernoulli", "multinomial", "complement"])
def test_textbook_counts_and_probabilities_are_those_of_scikit_learn(algorithm, source):
    run_spamnb("train", source, "--algorithm", algorithm, "--alpha", 0.3)
    (tokens_by_class,) = run_json("tokens")
    messages, vectorizer = list(read_sources(source)), Vectorizer()
    reference = getattr(naive_bayes, f"{algorithm.title()}NB")(alpha=0.3).fit(
        vectorizer.fit_transform([m.data for m in messages]), [m.label for m in messages]
    )
    probabilities = np.exp(reference.feature_log_prob_ * (-1 if algorithm == "complement" else 1))
    columns = {token: index for index, token in enumerate(vectorizer.get_feature_names_out())}
    assert list(tokens_by_class) == reference.classes_.tolist()
    for label, entries in enumerate(tokens_by_class.values()):
        assert len(entries) == 20
        for entry in entries:
            cell = label, columns[entry["token"]]
            assert entry["count"] == reference.feature_count_[cell]
            assert entry["probability"] == pytest.approx(probabilities[cell], rel=1e-12)


@pytest.mark.parametrize("algorithm", ["default", "nbsvm"])
def test_spam_filter_probabilities_give_the_log_odds_of_its_naive_bayes(algorithm):
    spam_filter = SpamFilter(algorithm=algorithm, alpha=2)
    spam_filter.train(SAMPLE_MAIL_DIRECTORY)
    spam_filter.forget(sorted((SAMPLE_MAIL_DIRECTORY / "ham").iterdir())[:5])
    smoothing, described = 2 / 35, spam_filter.info(20)["strongest"]["spam"]
    estimates = spam_filter.get_strongest_tokens(label="spam")["spam"]
    assert len(estimates) == 20
    for (token, count, probability), entry in zip(estimates, described, strict=True):
        assert (token, count) == (entry["token"], entry["counts"]["spam"])
        assert probability == pytest.approx((count / 20 + smoothing) / (1 + 2 * smoothing))
        ham_count = entry["counts"]["ham"]
        (log_odds,) = compute_key_log_odds(np.array([[ham_count], [count]]), (15, 20), 2)
        ham_probability = (ham_count / 15 + smoothing) / (1 + 2 * smoothing)
        assert np.log(probability / ham_probability) == pytest.approx(log_odds, rel=1e-5)


@pytest.mark.parametrize("max_block_cells", [linear.MAX_DENSE_CELLS, 2])
def test_topic_probabilities_are_multinomial_on_tfidf_vectors(monkeypatch, max_block_cells):
    monkeypatch.setattr(linear, "MAX_DENSE_CELLS", max_block_cells)
    # A text of one letter has one token, so its TF-IDF vector is a single 1.
    spam_filter = SpamFilter(alpha=10)
    spam_filter.learn(list("aaaabbcc"), [7] * 6 + [8] * 2)
    reference = naive_bayes.MultinomialNB(alpha=0.15).fit([[4, 2, 0], [0, 0, 2]], [7, 8])
    (a, b, _), (_, _, c) = np.exp(reference.feature_log_prob_)
    assert spam_filter.get_strongest_tokens() == {
        7: [("a", 4, pytest.approx(a)), ("b", 2, pytest.approx(b))],
        8: [("c", 2, pytest.approx(c))],
    }
    assert list(spam_filter.get_strongest_tokens(label=8)) == [8]


def test_label_and_top_select_the_rows_of_text_and_json():
    run_spamnb("train", TICKETS)
    (everything,) = run_json("tokens")
    options, expected = ["--label", "delivery", "--top", 3], everything["delivery"][:3]
    assert run_json("tokens", *options) == [{"delivery": expected}]
    title, _, *lines = run_spamnb("tokens", *options).stdout.decode().splitlines()
    rows = [line.strip().rsplit(maxsplit=2) for line in lines]
    assert title == "delivery"
    assert [(token, int(count), float(value)) for token, count, value in rows] == [
        (e["token"], e["count"], pytest.approx(e["probability"], rel=1e-3)) for e in expected
    ]
    assert run_failing("tokens", "--label", "typo", status=2).endswith(", ".join(everything))


def test_model_without_tokens_to_list(tmp_path):
    assert "no model yet" in run_failing("tokens")
    SpamFilter(tmp_path / "default.db").learn(["one", "two"], ["a", "b"])
    assert run_json("tokens") == [{"a": [], "b": []}]
    assert b"no repeated token" in run_spamnb("tokens").stdout
    run_spamnb("train", TABLES / "iris.csv", "--algorithm=gaussian", "--model", tmp_path / "g.db")
    assert "is for tables" in run_failing("tokens", "--model", tmp_path / "g.db")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mlia/email", "topics/banking77_train.csv"])
def test_every_class_of_a_public_corpus_has_enough_tokens(corpora, name):
    run_spamnb("train", corpora / name)
    (tokens_by_class,) = run_json("tokens", "--top", 50)
    assert {len(entries) for entries in tokens_by_class.values()} == {50}


def test_frequent_tokens_of_short_texts_are_all_listed():
    table = pandas.DataFrame({"text": [f"a{n % 50}" for n in range(200)] + ["b"] * 9})
    spam_filter = SpamFilter(algorithm="multinomial")
    spam_filter.learn(table.text, table.text.str[0])
    assert len(spam_filter.get_strongest_tokens(100)["a"]) == 50
