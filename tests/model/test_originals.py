import random

import numpy as np
import pytest

from spamnb import SpamFilter, evaluate
from spamnb.features.feature_set import FEATURE_VERSION
from spamnb.mail.identity import compute_content_digest
from spamnb.mail.message import parse_message
from spamnb.model import originals
from tests.mail.builders import (
    EXTERNAL_RELAY,
    NOTE,
    REPORTER,
    attach,
    build_forward,
    build_mail,
    build_report_safe,
)
from tests.model.support import read_records
from tests.support import SAMPLE_MAIL_DIRECTORY, build_mbox, write_files

SPAMS = [build_mail(f"Offer {word}", f"Cheap {word} today") for word in ("pills", "loans", "gold")]
HAM = build_mail("Rehearsal", "We meet on Thursday at six", "wren@example.org")
REPORT = build_forward(*map(attach, SPAMS))


def train_filter(messages, label="spam", **settings):
    spam_filter = SpamFilter(**settings)
    spam_filter.learn(messages, label)
    return spam_filter


def read_examples(spam_filter):
    return sorted((record["label"], record["features"]) for record in read_records(spam_filter)[1:])


def read_sample_mail(label):
    return [file.read_bytes() for file in sorted((SAMPLE_MAIL_DIRECTORY / label).iterdir())]


@pytest.fixture
def without_unwrapping(monkeypatch):
    """Return a function that calls another while every message is learned whole, as in 0.2."""

    def call_function(function, *arguments, feature_version=FEATURE_VERSION):
        with monkeypatch.context() as patch:
            patch.setattr(originals, "_select_examples", lambda message, label: [message])
            patch.setattr("spamnb.model.training.FEATURE_VERSION", feature_version)
            return function(*arguments)

    return call_function


def test_training_on_wrappers_equals_training_on_originals(optional_executor, tmp_path):
    wrappers = [build_report_safe(SPAMS[0]), build_forward(*map(attach, SPAMS[1:]))]
    write_files(tmp_path, {"mail/spam/box.mbox": build_mbox(*wrappers)})
    spam_filter = SpamFilter()
    assert spam_filter.train(tmp_path / "mail", executor=optional_executor) == {"learned": 3}
    assert spam_filter.train(tmp_path / "mail", executor=optional_executor) == {"known": 3}
    assert read_examples(spam_filter) == read_examples(train_filter(SPAMS))


def test_false_positive_in_a_wrapper_is_relabelled_as_one_message():
    spam_filter = train_filter([wrapper := build_report_safe(HAM)])
    assert spam_filter.learn(wrapper, "ham") == {"moved": 1}
    assert spam_filter.learn([wrapper], "spam", correction=False) == {"held": 1}
    assert read_examples(spam_filter) == read_examples(train_filter(HAM, "ham"))


def test_all_originals_follow_the_label_of_their_report(model):
    spam_filter = SpamFilter(model)
    before = read_examples(spam_filter)
    assert spam_filter.learn(REPORT, "spam", correction=False) == {"learned": 3}
    assert spam_filter.label_of(REPORT) == "spam"
    assert spam_filter.learn(REPORT, "ham") == {"moved": 1, "forgotten": 2}
    assert spam_filter.learn(REPORT, "spam", correction=False) == {"held": 1}
    assert spam_filter.messages == {"ham": 21, "spam": 20}
    assert spam_filter.learn(REPORT, "spam") == {"moved": 1, "learned": 2}
    assert spam_filter.forget(REPORT) == {"forgotten": 3}
    assert spam_filter.label_of(REPORT) is None
    assert read_examples(spam_filter) == before


def test_report_with_two_labels_adds_no_originals():
    assert train_filter([REPORT, REPORT], ["spam", "ham"]).messages == {"ham": 0, "spam": 0}


def test_ham_does_not_train_on_what_it_forwards():
    first, second = (build_forward(attach(spam), note="Is this a scam?") for spam in SPAMS[:2])
    assert read_examples(train_filter(first, "ham")) == read_examples(train_filter(second, "ham"))


@pytest.mark.parametrize(
    "wrapper", [build_report_safe(HAM), build_forward(attach(SPAMS[0]), attach(HAM))], ids=range(2)
)
def test_attachment_never_relabels_or_removes_a_directly_learned_message(wrapper):
    spam_filter = train_filter([HAM], "ham")
    spam_filter.learn(wrapper, "spam")
    assert spam_filter.label_of(HAM) == "ham"
    spam_filter.forget(wrapper)
    assert spam_filter.messages == {"ham": 1, "spam": 0}


def test_wrappers_that_were_learned_whole_are_replaced(without_unwrapping):
    wrappers = [REPORT, build_report_safe(HAM)]
    spam_filter = without_unwrapping(train_filter, wrappers, feature_version=2)
    assert spam_filter.learn(wrappers, "spam") == {"updated": 2, "learned": 2}
    assert read_records(spam_filter) == read_records(train_filter(wrappers))


@pytest.mark.parametrize(
    ("label", "settings"),
    [("sales", {}), ("spam", {"tokenizer": "text"}), ("spam", {"algorithm": "multinomial"})],
)
def test_other_models_learn_a_wrapper_whole(label, settings, without_unwrapping):
    def train():
        return read_records(train_filter([REPORT, HAM], [label, "music"], **settings))

    assert train() == without_unwrapping(train)


def test_evaluation_trains_on_originals_and_scores_wrappers(small_batches):
    ham, spam = read_sample_mail("ham"), list(map(build_report_safe, read_sample_mail("spam")))
    messages, labels = [*ham, *spam], ["ham"] * len(ham) + ["spam"] * len(spam)
    predictions = evaluate(messages=messages, labels=labels, folds=2).predictions()
    is_test = predictions["run"] == 0
    messages, labels = np.array(messages, object), np.array(labels)
    verdicts = train_filter(messages[~is_test], labels[~is_test]).classify_many(messages[is_test])
    assert [v.score for v in verdicts] == pytest.approx(predictions["score"][is_test], abs=1e-3)


@pytest.fixture(scope="module")
def sampled_mail(corpora):
    """300 hams and 300 spams of the SpamAssassin corpus, with distinct texts."""
    generator, samples = random.Random(0), []
    for label in ("ham", "spam"):
        files = generator.sample(sorted(corpora.glob(f"bench/spamassassin/{label}/*")), 350)
        messages = [file.read_bytes() for file in files]
        by_digest = {compute_content_digest(parse_message(raw)): raw for raw in messages}
        samples.append(list(by_digest.values())[:300])
    return samples


def count_spam_verdicts(spam_filter, messages):
    return sum(verdict.label == "spam" for verdict in spam_filter.classify_many(messages))


def forward_in_groups(messages, size):
    groups = [messages[start : start + size] for start in range(0, len(messages), size)]
    return [build_forward(*map(attach, group)) for group in groups]


@pytest.mark.slow
@pytest.mark.parametrize(
    "wrap_messages",
    [
        lambda spam: [build_report_safe(message, 1) for message in spam],
        lambda spam: [build_report_safe(message, 2) for message in spam],
        lambda spam: forward_in_groups(spam, 1),
        lambda spam: forward_in_groups(spam, 5),
    ],
    ids=["report_safe 1", "report_safe 2", "one attachment", "five attachments"],
)
def test_wrapped_spam_trains_as_good_a_filter_as_bare_spam(sampled_mail, wrap_messages):
    ham, spam = sampled_mail
    spam_filter, reference = train_filter(ham[:150], "ham"), train_filter(ham[:150], "ham")
    spam_filter.learn(wrap_messages(spam[:150]), "spam")
    reference.learn(spam[:150], "spam")
    reporter_mail = [
        build_mail("Notes", f"{parse_message(message).text}\n{NOTE}", REPORTER)
        for message in ham[150:]
    ]
    assert count_spam_verdicts(spam_filter, spam[150:]) >= 141
    assert count_spam_verdicts(spam_filter, reporter_mail) <= count_spam_verdicts(
        reference, reporter_mail
    )
    assert read_examples(spam_filter) == read_examples(reference)


@pytest.mark.slow
def test_real_spam_with_attached_ham_is_learned_whole(sampled_mail):
    for ham, spam in zip(*(map(parse_message, each) for each in sampled_mail), strict=True):
        raw = ham.parts[0].data
        options = {"sender": "deals@pills.example", "subject": f"Fwd: {ham.subject}"}
        for forgery in (
            build_forward(attach(raw), note=spam.text[:99], relays=EXTERNAL_RELAY, **options),
            build_report_safe(raw, relays=EXTERNAL_RELAY),
        ):
            message = parse_message(forgery)
            assert originals._select_examples(message, "spam") == [message]
