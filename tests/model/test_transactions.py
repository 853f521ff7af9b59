"""Any sequence of updates gives the model that one training run would."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamnb import SpamFilter
from spamnb.storage import cells, count_table, staging
from tests.model.support import MESSAGE_POOL, compute_scores
from tests.support import generate_messages

MESSAGE_LISTS = st.lists(st.sampled_from(MESSAGE_POOL), min_size=1, max_size=5)
STEPS = st.tuples(
    st.sampled_from(["learn", "forget", "merge"]), MESSAGE_LISTS, st.sampled_from(["ham", "spam"])
)


@pytest.mark.parametrize(
    "algorithm",
    [
        "default",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("nbsvm", "bernoulli", "multinomial", "complement")
        ),
    ],
)
@settings(max_examples=25)
@given(steps=st.lists(STEPS, max_size=8))
def test_any_update_sequence_scores_as_one_training_run(tmp_path_factory, algorithm, steps):
    stored = SpamFilter(tmp_path_factory.mktemp("history") / "m.db", algorithm=algorithm)
    stored.learn(MESSAGE_POOL[0], "ham")
    final_labels = {MESSAGE_POOL[0]: "ham"}
    for action, messages, label in steps:
        if action == "forget":
            stored.forget(messages)
            final_labels = {
                message: old_label
                for message, old_label in final_labels.items()
                if message not in messages
            }
            continue
        target = stored if action == "learn" else SpamFilter(algorithm=algorithm)
        target.learn(messages, label)
        stored.merge(target)
        final_labels |= dict.fromkeys(messages, label)
        compute_scores(stored)
    fresh = SpamFilter(algorithm=algorithm)
    fresh.learn(list(final_labels), list(final_labels.values()))
    if algorithm in ("default", "nbsvm"):
        # An incremental fit depends on the order of the updates, until a run refits it.
        stored.learn(list(final_labels), list(final_labels.values()))
    assert compute_scores(stored) == compute_scores(fresh)
    assert stored.info()["integrity"] == "ok"
    assert stored.messages == fresh.messages


def test_counts_are_exact_when_buckets_split_and_records_spill_to_disk(monkeypatch):
    monkeypatch.setattr(count_table, "_MAX_BUFFER_CELLS", 2048)
    for module in (cells, count_table):
        monkeypatch.setattr(module, "CELLS_PER_BATCH", 5000)
    monkeypatch.setattr(cells.split_by_key, "__defaults__", (0, 5000))
    monkeypatch.setattr(count_table.CountTable.iter_cells, "__defaults__", (5000,))
    monkeypatch.setattr(cells, "_MAX_UNMERGED_CELLS", 1000)
    monkeypatch.setattr(staging, "_MEMORY_LIMIT_BYTES", 3000)
    messages = generate_messages(400)
    labels = ["spam" if n % 3 else "ham" for n in range(400)]
    updated, fresh = SpamFilter(algorithm="bernoulli"), SpamFilter(algorithm="bernoulli")
    updated.learn(messages[:300], labels[:300])
    for message, label in zip(messages[300:], labels[300:], strict=True):
        updated.learn(message, label)
    updated.forget(messages[250:350])
    fresh.learn(messages[:250] + messages[350:], labels[:250] + labels[350:])
    single_verdicts = [updated.classify(message) for message in messages[::9]]
    assert single_verdicts == list(fresh.classify_many(messages))[::9]
    assert updated.info()["integrity"] == "ok"
