import pickle
import subprocess
import sys

import numpy as np
import pytest

import spamnb
from spamnb import SpamFilter, SpamnbError, Vectorizer
from tests.model.support import MESSAGE_POOL, PROBES, TOPIC_TEXTS
from tests.support import HAM, ROOT, SAMPLE_MAIL_DIRECTORY, SPAM, run_json, run_spamnb, write_files


@pytest.mark.parametrize("algorithm", ["default", "nbsvm", "multinomial"])
@pytest.mark.parametrize("label", ["spam", "ham"])
def test_model_with_one_class_classifies_every_message_as_unsure(algorithm, label):
    spam_filter = SpamFilter(algorithm=algorithm)
    spam_filter.train(**{label: SAMPLE_MAIL_DIRECTORY / label})
    assert {v[:3] for v in spam_filter.classify_many([SPAM, HAM])} == {("unsure", 0.5, 0)}


def test_cutoffs_are_applied_and_validated(model):
    assert SpamFilter(model, spam_cutoff=1 - 1e-12).classify(SPAM).label == "unsure"
    with pytest.raises(ValueError, match="cut-offs"):
        SpamFilter(model, spam_cutoff=0.1)


def test_gtube_is_spam_even_to_a_model_without_spam(model):
    gtube = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
    ham_only_filter = SpamFilter()
    ham_only_filter.learn(HAM, "ham")
    for spam_filter in (SpamFilter(model), ham_only_filter):
        verdicts = spam_filter.classify_many([HAM + gtube.encode(), gtube, HAM])
        assert [verdict.label == "spam" for verdict in verdicts] == [True, True, False]


def test_assigning_a_cutoff_attribute_raises():
    with pytest.raises(AttributeError, match=r"SpamFilter\(spam_cutoff=0.99\)"):
        SpamFilter().spam_cutoff = 0.99


@pytest.mark.slow
def test_mypy_reports_a_misspelled_public_name(tmp_path):
    directory = write_files(
        tmp_path, {"s.py": "import spamnb\nspamnb.SpamFilter\nspamnb.SpamFliter\n"}
    )
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", directory / "s.py"]
    output = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    assert "SpamFliter" in output and "Found 1 error" in output


@pytest.mark.parametrize("is_stored", [False, True])
def test_pickle_and_save_preserve_the_model(tmp_path, is_stored):
    original = SpamFilter(tmp_path / "m.db" if is_stored else None, spam_cutoff=0.95)
    assert pickle.loads(pickle.dumps(original)).messages == {"ham": 0, "spam": 0}
    original.train(SAMPLE_MAIL_DIRECTORY)
    restored = pickle.loads(pickle.dumps(original))
    for _ in ("a new file", "over a model"):
        original.save(tmp_path / "saved.db")
    expected = original.classify(SPAM)
    assert restored.classify(SPAM) == SpamFilter(tmp_path / "saved.db").classify(SPAM) == expected
    assert restored.cutoffs.spam == 0.95 and restored.learn(HAM, "ham") == {"learned": 1}
    assert repr(restored) == "<SpamFilter in memory: default algorithm, 21 ham, 20 spam>"
    with pytest.raises(SpamnbError, match="not a spamnb model"):
        original.save(write_files(tmp_path, {"notes": "mine"}) / "notes")


def test_default_algorithm_trains_on_a_multiclass_table(tmp_path):
    rows = [
        f"{text},{label}"
        for text, label in zip(TOPIC_TEXTS, ["sport", "food", "art"] * 30, strict=True)
    ]
    run_spamnb(
        "train", write_files(tmp_path, {"t.csv": "\n".join(["text,topic", *rows])}) / "t.csv"
    )
    (explanation,) = run_json("explain", "-", input=b"bread and soup")
    assert explanation["label"] == explanation["clues"][0]["leans"] == "food"


def test_binary_table_keeps_its_labels_in_a_model_of_0_1_and_2(tmp_path):
    spam_filter = SpamFilter()
    spam_filter.learn(TOPIC_TEXTS, [0, 1, 2] * 30)
    spam_filter.train(
        write_files(tmp_path, {"t.csv": "text,label\nfine goal,0\nhot soup,1\n"}) / "t.csv"
    )
    assert spam_filter.messages == {0: 31, 1: 31, 2: 30}
    assert spam_filter.info()["integrity"] == "ok"


@pytest.mark.parametrize("algorithm", ["bernoulli", "multinomial", "complement"])
@pytest.mark.parametrize("features", ["set", "bag"])
def test_stored_textbook_model_has_the_probabilities_of_its_estimator(algorithm, features):
    labels = ["x", "y", "z"] * 4
    spam_filter = SpamFilter(algorithm=algorithm, features=features, alpha=0.3, prior_alpha=2)
    spam_filter.learn(MESSAGE_POOL, labels)
    vectorizer = Vectorizer(binary=features == "set")
    estimator = getattr(spamnb, f"{algorithm.title()}NB")(alpha=0.3, prior_alpha=2)
    expected = estimator.fit(vectorizer.fit_transform(MESSAGE_POOL), labels).predict_proba(
        vectorizer.transform(PROBES)
    )
    actual = [list(verdict.probabilities.values()) for verdict in spam_filter.classify_many(PROBES)]
    np.testing.assert_allclose(actual, expected, atol=1e-9)
