"""The code of docs/embeddings.md, with the real encoder."""

from importlib.util import find_spec

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from scripts import embeddings
from tests.support import ROOT, skip_unavailable


@pytest.mark.slow
def test_recipe_runs_and_beats_text_classifier_on_few_examples(corpora, monkeypatch, capsys):
    # This is one test, so that only one process downloads and loads the encoder.
    if not find_spec("fastembed"):
        skip_unavailable("fastembed")
    recipe = embeddings.load_recipe()
    monkeypatch.chdir(ROOT)
    exec(embeddings.read_code_blocks()[1], recipe)
    assert capsys.readouterr().out == "['delivery']\n"
    classifier, tickets = recipe["classifier"], recipe["tickets"]
    np.testing.assert_allclose(classifier.predict_proba(tickets.text).sum(axis=1), 1)
    assert cross_val_score(classifier, tickets.text, tickets.team, cv=2).min() > 0.7

    train, test = (embeddings.sample_rows(table, 0) for table in embeddings.read_banking77(corpora))
    errors = embeddings.measure_recipe(recipe, train, test)
    assert errors["product"] < min(0.16, 0.7 * errors["tokens"], errors["embeddings"])
