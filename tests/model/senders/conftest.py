import pytest

from spamnb import SpamFilter
from tests.model.senders.support import train_senders


@pytest.fixture
def spam_filter(tmp_path):
    """The default model, trained on the sample mail and the ham and sent mail of the cases."""
    return train_senders(SpamFilter(tmp_path / "default.db"))
