import pytest

from spamnb import SpamFilter
from tests.support import SAMPLE_MAIL_DIRECTORY


@pytest.mark.parametrize("algorithm", ["default", "nbsvm", "bernoulli", "multinomial"])
def test_mislabelled_message_is_the_first_suspect(algorithm):
    spam_filter = SpamFilter(algorithm=algorithm)
    spam_filter.train(SAMPLE_MAIL_DIRECTORY)
    spam_filter.learn(SAMPLE_MAIL_DIRECTORY / "spam/10.eml", "ham")
    assert spam_filter.audit()[0][:3] == (str(SAMPLE_MAIL_DIRECTORY / "spam/10.eml"), "ham", "spam")


@pytest.mark.slow
def test_textbook_model_does_not_report_its_own_errors_as_mislabelled(corpora):
    spam_filter = SpamFilter(algorithm="multinomial")
    learned_count = spam_filter.train(corpora / "topics/banking77_train.csv").total()
    assert len(spam_filter.audit()) < 0.02 * learned_count
