import pytest

from spamnb import SpamFilter
from tests.support import SAMPLE_MAIL_DIRECTORY, SPAM


@pytest.mark.parametrize("algorithm", ["default", "nbsvm", "bernoulli", "multinomial"])
def test_clue_weights_sum_to_the_score_and_lean_by_their_sign(algorithm):
    spam_filter = SpamFilter(algorithm=algorithm)
    spam_filter.train(SAMPLE_MAIL_DIRECTORY)
    verdict, clues = spam_filter.explain(SPAM, tokens=1000)
    assert verdict == spam_filter.classify(SPAM)
    assert sum(clue.share for clue in clues) == pytest.approx(1)
    explanation = spam_filter.explain(SPAM, tokens=3)
    assert explanation.rest + sum(c.weight for c in explanation.clues) == pytest.approx(
        verdict.score
    )
    assert [c.weight > 0 for c in clues] == [c.leans == "spam" for c in clues]
    cash_clue = next(clue for clue in clues if clue.token == "cash")
    assert (
        cash_clue.leans == "spam" and cash_clue.counts["ham"] == 0 and cash_clue.counts["spam"] >= 5
    )
