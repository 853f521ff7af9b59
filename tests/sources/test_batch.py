from spamnb.labels.policy import LabelOrigin
from spamnb.sources.batch import SourcedMessage, batch_messages
from tests.support import HAM


def test_batch_keeps_the_origin_of_each_message():
    messages = [SourcedMessage(str(n), HAM, origin=LabelOrigin(n)) for n in range(4)]
    batches = list(batch_messages(messages))
    assert [len(batch) for batch in batches] == [4]
    assert [message for batch in batches for message in batch] == messages
