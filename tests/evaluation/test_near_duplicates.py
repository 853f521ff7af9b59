import numpy as np
import pandas as pd
import pytest

from spamnb import evaluate
from spamnb.evaluation.near_duplicates import NearDuplicateFinder, sketch_texts
from tests.evaluation.support import generate_random_texts, write_text_table
from tests.support import run_spamnb

GREETINGS = ["", "Hi, ", "Hello team, ", "Dear support: "]
VARIATIONS = {
    "ticket": lambda text, number: f"{text} (ticket TK-{number})",
    "greeting": lambda text, number: GREETINGS[number % 4] + text,
    "punctuation": lambda text, number: text + "!" * (number % 4),
}


def generate_near_duplicates(variation="ticket"):
    """The labels are random, so a low error rate means that a near-duplicate was trained on."""
    texts, labels = generate_random_texts(120)
    varied = [VARIATIONS[variation](text, n) for n, text in enumerate(np.repeat(texts, 4).tolist())]
    return varied, np.repeat(labels, 4).tolist()


def cluster_texts(texts):
    finder = NearDuplicateFinder()
    for start in range(0, len(texts), 70):
        finder.add_sketches(sketch_texts(texts[start : start + 70]))
    return finder.find_clusters()


@pytest.mark.parametrize("variation", VARIATIONS)
@pytest.mark.parametrize("options", [{}, {"holdout": 0.4}, {"dates": 1e9 + np.arange(480) % 7}])
def test_near_duplicates_are_not_trained_on(variation, options, caplog):
    texts, labels = generate_near_duplicates(variation)
    result = evaluate(messages=texts, labels=labels, seed=0, **options)
    assert result.error_rate > 0.45
    assert "near-duplicates kept on one side" in result.protocol
    assert caplog.messages == result.warnings and "--group-column" in caplog.text


def test_command_reports_near_duplicates_on_both_streams(tmp_path):
    result = run_spamnb(
        "evaluate", write_text_table(tmp_path / "t.csv", *generate_near_duplicates())
    )
    assert b"360 near-duplicates kept on one side" in result.stdout
    assert (
        b"360 of 480 messages are near-dupl" in result.stderr and b"--group-column" in result.stderr
    )


def test_textbook_algorithms_warn_and_draw_rows_independently():
    texts, labels = generate_near_duplicates()
    options = {"labels": labels, "algorithm": "multinomial", "seed": 0}
    result = evaluate(messages=texts, **options)
    unrelated = evaluate(messages=generate_random_texts(480)[0], **options)
    assert result.predictions()["run"].tolist() == unrelated.predictions()["run"].tolist()
    assert "may be too low" in result.warnings[0] and not unrelated.warnings


def test_test_source_and_online_runs_warn_and_keep_their_rows(tmp_path):
    texts, labels = generate_near_duplicates()
    training = write_text_table(tmp_path / "a.csv", texts[::4], labels[::4])
    test = write_text_table(tmp_path / "b.csv", texts[1::4], labels[1::4])
    result = evaluate(training, test=test)
    assert result.error_rate < 0.05 and result.warnings[0].startswith("120 of 120 ")
    result = evaluate(training, test, online=True)
    assert result.tests == 240 and "120 near-duplicates not kept apart" in result.protocol


def test_template_that_is_a_whole_class_stays_learnable():
    templates = ["your order {} has shipped", "invoice {} is overdue", "the code is {}"]
    labels = list(range(3)) * 20
    result = evaluate(
        messages=[templates[k].format(n) for n, k in enumerate(labels)], labels=labels
    )
    assert result.error_rate == 0 and "not kept apart" in result.warnings[0]


def test_gradually_changing_texts_do_not_form_one_cluster():
    words = " ".join(generate_random_texts(300, vocabulary_size=10**5)[0]).split()
    clusters = cluster_texts([" ".join(words[start : start + 30]) for start in range(2000)])
    assert 2 < np.bincount(clusters).max() < 40


def test_shared_signature_and_texts_without_words_make_no_clusters():
    texts, _ = generate_random_texts(100)
    signature = " ".join(generate_random_texts(4, vocabulary_size=10**5)[0])
    for distinct in ([f"{text} {signature}" for text in texts], ["", "1", "2 3", "?"]):
        assert cluster_texts(distinct).tolist() == list(range(len(distinct)))


@pytest.mark.slow
def test_banking77_with_greetings_and_tickets_keeps_its_error_rate(corpora):
    table = pd.read_csv(corpora / "topics/banking77_train.csv").groupby("category").head(10)
    expected = evaluate(messages=table.text, labels=table.category, seed=0)
    texts = [f"{GREETINGS[n % 4]}{text} #{n}" for n, text in enumerate(table.text.repeat(4))]
    result = evaluate(messages=texts, labels=table.category.repeat(4), seed=0)
    assert result.error_rate == pytest.approx(expected.error_rate, abs=0.04)
    assert result.warnings and not expected.warnings
