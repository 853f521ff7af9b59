import numpy as np
import pytest
from numpy.testing import assert_allclose

from spamnb import CorrectedNB, MultinomialNB
from tests.classifiers.support import BAG_INDICES, BAGS, create_bag_counts, fit_scorer, to_rows


@pytest.mark.usefixtures("table_layout")
@pytest.mark.parametrize("classifier_class", [CorrectedNB, MultinomialNB])
def test_scores_do_not_depend_on_the_column_numbering_or_the_batch(classifier_class):
    # Every other column is empty, so that compacting renumbers the rest.
    rows = to_rows((BAGS > 0) & (np.arange(BAGS.shape[1]) % 2 == 1))
    scorer = fit_scorer(create_bag_counts(rows, BAG_INDICES < 20), classifier_class())
    expected = np.vstack([scorer.score_matrix(rows.slice_rows(n, n + 1)) for n in BAG_INDICES])
    assert_allclose(scorer.score_matrix(rows), expected)
    X, keys = rows.compact_columns()
    assert_allclose(scorer.score_matrix(X, keys), expected)
