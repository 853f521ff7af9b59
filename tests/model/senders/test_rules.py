"""Each rule applies in its order, and a sender cannot obtain or avoid one by a trick."""

import pickle

import pytest

from spamnb import SpamFilter
from spamnb.delivery.verdicts import SPAMD_THRESHOLD, add_spam_headers, compute_spamd_score
from spamnb.errors import UsageError
from spamnb.mail.limits import MAX_HEADER_BYTES
from spamnb.mail.message import GTUBE
from spamnb.mail.verdict_headers import has_own_spam_verdict
from spamnb.model.users import UserModels
from tests.model.senders.support import (
    AUTHSERV_ID,
    BANK,
    MANAGER,
    REPLY_FIELD,
    build_failing_mail,
    build_mail,
    build_passing_mail,
    format_results,
    get_reasons,
    train_senders,
)
from tests.support import HAM, SAMPLE_MAIL_DIRECTORY, SPAM, write_files

BANK_FAILURE = format_results("fail", "ashgrove.example")
STRANGER = "desk@bulkhost.example"
ATTACHED = b"Subject: Fwd\nContent-Type: message/rfc822\n\n"


@pytest.fixture(scope="module")
def shared_filter():
    spam_filter = train_senders(SpamFilter())
    spam_filter.allow("@friends.example", "pat@mail.example", "@co.uk")
    spam_filter.block("@ads.example", "pest@friends.example", "@github.io")
    return spam_filter


REASONS_BY_MESSAGE = {
    "blocked domain": ("block", build_mail("a@ads.example", content=HAM)),
    "blocked subdomain": ("block", build_mail("a@x.y.ADS.example.", content=HAM)),
    "block outranks allow": ("block", build_mail("pest@friends.example", REPLY_FIELD)),
    "blocked among two": ("block", build_mail(f"{MANAGER}, a@ads.example")),
    "blocked in second From": ("block", build_mail("a@ads.example", f"From: {MANAGER}")),
    "blocked after long name": ("block", build_mail(f"{'x ' * 9000}<a@ads.example>")),
    "blocked after open quote": ("block", build_mail('"Ads <a@ads.example>')),
    "blocked display name": ("content", build_mail(f'"a@ads.example" <{STRANGER}>')),
    "blocked public suffix": ("content", build_mail("a@customer.github.io")),
    "forged": ("forged", build_failing_mail(BANK)),
    "forged subdomain": ("forged", build_failing_mail("a@alerts.ashgrove.example")),
    "forged among two": ("forged", build_mail(f"{STRANGER}, {BANK}", BANK_FAILURE)),
    "forged reply": ("forged", build_failing_mail(MANAGER, REPLY_FIELD)),
    "failure below a pass": (
        "forged",
        build_mail(BANK, format_results("pass", "ashgrove.example"), BANK_FAILURE),
    ),
    "failure of any server": ("forged", build_mail(BANK, "authentication-results: b; DMARC=Fail")),
    "failure after many fields": (
        "forged",
        build_mail(BANK, *["Authentication-Results: a; spf=fail"] * 500, BANK_FAILURE),
    ),
    "failure after long value": (
        "forged",
        build_mail(BANK, f"Authentication-Results: a; spf=none ({'x' * 70_000}); dmarc=fail"),
    ),
    "failure with CRLF": ("forged", build_failing_mail(BANK).replace(b"\n", b"\r\n")),
    "failure of unknown domain": ("content", build_failing_mail(STRANGER)),
    "failure of list post": ("content", build_failing_mail(MANAGER, "List-Post: <mailto:l@x.org>")),
    "failure before From rewriting": ("content", build_mail(BANK, format_results("fail", "a.org"))),
    "failure in ARC": ("content", build_mail(BANK, f"ARC-{BANK_FAILURE}")),
    "failure in attachment": (
        "correspondent",
        build_mail(MANAGER, content=ATTACHED + build_failing_mail(MANAGER)),
    ),
    "SPF failure": (
        "correspondent",
        build_mail(MANAGER, f"Authentication-Results: {AUTHSERV_ID}; spf=fail (dmarc=fail)"),
    ),
    "allowed address": ("allow", build_mail("Pat <PAT@mail.example>", REPLY_FIELD)),
    "allowed subdomain": ("allow", build_mail("a@news.friends.example")),
    "allowed but failing": ("content", build_failing_mail("pat@mail.example")),
    "other address of domain": ("content", build_mail("other@mail.example")),
    "allowed domain as suffix": ("content", build_mail("a@notfriends.example")),
    "allowed domain as prefix": ("content", build_mail("a@friends.example.bulkhost.example")),
    "allowed domain in local part": ("content", build_mail('"a@friends.example"@b.example')),
    "allowed public suffix": ("content", build_mail("a@customer.co.uk")),
    "reply": ("reply", build_mail(MANAGER, REPLY_FIELD)),
    "long thread": (
        "reply",
        build_mail(STRANGER, "References: <kettle.2@example.net>" + "\n <a@b>" * 500),
    ),
    "reply that fails": ("content", build_failing_mail(STRANGER, REPLY_FIELD)),
    "reply with two senders": ("content", build_mail(f"{STRANGER}, b@c.org", REPLY_FIELD)),
    "reply to received mail": (
        "content",
        build_mail(STRANGER, "In-Reply-To: <557b2ea4c75d2dbe@tidewater.example>"),
    ),
    "reused Message-ID": ("content", build_mail(STRANGER, "Message-ID: <kettle.2@example.net>")),
    "correspondent": ("correspondent", build_mail(f"Noor <{MANAGER.upper()}>")),
    "colleague of correspondent": ("content", build_mail("other@tidewater.example")),
    "own address": ("content", build_mail("lee@example.net")),
    "other fields": ("content", build_mail(STRANGER, f"Reply-To: {MANAGER}", f"Sender: {MANAGER}")),
    "comment": ("content", build_mail(f"{STRANGER} ({MANAGER})")),
    "group": ("content", build_mail(f"Team: {MANAGER};")),
    "two addresses": ("content", build_mail(f"{MANAGER}, {STRANGER}")),
    "two From fields": ("content", build_mail(STRANGER, f"From : {MANAGER}")),
    "From after lone CR": ("content", build_mail(MANAGER, f"X-A: a\rFrom: {STRANGER}")),
    "From that ends in lone CRs": ("content", build_mail(STRANGER, f"From: {MANAGER}\r\rx")),
    "failure beyond the header limit": (
        "content",
        build_mail(
            MANAGER, content=b"X-A: %b\n" % (b"x" * MAX_HEADER_BYTES) + BANK_FAILURE.encode()
        ),
    ),
    "attached correspondent": (
        "content",
        build_mail(STRANGER, content=ATTACHED + build_mail(MANAGER)),
    ),
    "text that is not mail": ("content", f"From: {MANAGER}\n\nFree cash".encode()),
}


@pytest.mark.parametrize("name", REASONS_BY_MESSAGE)
def test_message_gets_its_reason(shared_filter, name):
    reason, message = REASONS_BY_MESSAGE[name]
    verdict = shared_filter.classify(message)
    assert verdict.reason == reason
    if reason != "content":
        assert verdict.label == ("spam" if reason in ("block", "forged") else "ham")


def test_reasons_are_equal_in_workers_and_once_all_facts_are_loaded(
    shared_filter, optional_executor, monkeypatch
):
    monkeypatch.setattr("spamnb.model.senders.index._LOOKUP_BUDGET", 0)
    reasons, messages = zip(*REASONS_BY_MESSAGE.values(), strict=True)
    verdicts = pickle.loads(pickle.dumps(shared_filter)).classify_many(messages, optional_executor)
    assert tuple(verdict.reason for verdict in verdicts) == reasons


@pytest.mark.parametrize(
    "fields",
    [
        [format_results("pass", "shop.example", "other.example")],
        [format_results("pass", "other.example")],
        [format_results("bestguesspass", "shop.example")],
        [f"Authentication-Results: {AUTHSERV_ID}; dmarc=pass"],
        [
            f"Authentication-Results: {AUTHSERV_ID}; spf=none",
            format_results("pass", "shop.example"),
        ],
        [format_results("pass", "shop.example", f"({AUTHSERV_ID}) {AUTHSERV_ID}.other.example")],
        [format_results("pass", "shop.example"), "From: b@shop.example"],
        ["Authentication-Results: spf=pass; dmarc=pass header.from=shop.example"],
    ],
)
def test_untrusted_pass_in_ham_protects_no_domain(spam_filter, fields):
    spam_filter.learn(build_mail("a@shop.example", *fields, content=HAM), "ham")
    assert get_reasons(spam_filter, build_failing_mail("a@shop.example")) == ["content"]


def test_pass_protects_one_customer_of_a_public_suffix(spam_filter):
    spam_filter.learn([build_passing_mail(f"a@one.{s}") for s in ("co.uk", "github.io")], "ham")
    domains = ["one.co.uk", "x.one.github.io", "two.co.uk", "two.github.io"]
    forgeries = [build_failing_mail(f"a@{domain}") for domain in domains]
    assert get_reasons(spam_filter, *forgeries) == ["forged", "forged", "content", "content"]


def test_forged_pass_changes_no_score(shared_filter):
    with_pass = build_mail(BANK, format_results("pass", "ashgrove.example"))
    assert shared_filter.classify(with_pass) == shared_filter.classify(build_mail(BANK))


def test_failure_in_ham_exempts_its_domain_while_it_is_ham(spam_filter):
    forwarded, forgery = build_failing_mail(BANK, "Date: today"), build_failing_mail(BANK)
    for label, expected in (("spam", "forged"), ("ham", "content"), ("spam", "forged")):
        spam_filter.learn(forwarded, label)
        assert get_reasons(spam_filter, forgery) == [expected]


def test_gtube_from_an_allowed_sender_is_spam(shared_filter):
    verdict = shared_filter.classify(build_mail("pat@mail.example", content=SPAM + GTUBE.encode()))
    assert (verdict.label, verdict.reason) == ("spam", "content")


@pytest.mark.parametrize(
    ("ham", "spam"), [(0.2, 0.9), (0.5, 0.5), (1e-12, 1e-9), (0.999, 1 - 1e-15), (1e-300, 0.99)]
)
def test_scores_and_headers_agree_with_the_label_under_any_cutoffs(spam_filter, ham, spam):
    spam_filter = SpamFilter(spam_filter.path, ham_cutoff=ham, spam_cutoff=spam)
    for message, is_spam in ((build_failing_mail(BANK), True), (build_mail(MANAGER), False)):
        verdict, clues = explanation = spam_filter.explain(message)
        assert verdict.label == ("spam" if is_spam else "ham")
        assert verdict.probability >= spam if is_spam else verdict.probability <= ham
        assert (compute_spamd_score(verdict, spam_filter.cutoffs) >= SPAMD_THRESHOLD) == is_spam
        assert explanation.rest + sum(clue.weight for clue in clues) == pytest.approx(verdict.score)
        filtered = add_spam_headers(message, verdict, spam_filter.cutoffs)
        assert has_own_spam_verdict(filtered) == is_spam
        assert (b"yes" in filtered.removesuffix(message).lower()) == is_spam


def test_verdict_is_still_a_tuple_of_five_and_keeps_its_reason(shared_filter):
    verdict = shared_filter.classify(build_mail(MANAGER))
    assert tuple(verdict) == ("ham", verdict.probability, verdict.score, "", None)
    copy = pickle.loads(pickle.dumps(verdict._replace(source="a")))
    assert (copy.source, copy.reason) == ("a", "correspondent")
    assert copy.rule_weight == verdict.rule_weight < 0


def test_user_rules_outrank_those_of_the_base(spam_filter, tmp_path):
    spam_filter.block("@ads.example", "care@copperpot.example")
    spam_filter.allow("@friends.example")
    users = UserModels(spam_filter, tmp_path / "users")
    user = users.get_filter("lee")
    user.allow("a@ads.example")
    user.block("@friends.example")
    assert user.classify(SPAM) == pytest.approx(spam_filter.classify(SPAM))
    user.train(sent=write_files(tmp_path, {"s": f"From: {MANAGER}\nTo: c@ads.example\n"}) / "s")
    user.learn([build_failing_mail(BANK, "Date: a"), build_passing_mail("a@shop.example")], "ham")
    expected = [
        (build_mail("a@ads.example"), "allow", "block"),
        (build_mail("b@ads.example"), "block", "block"),
        (build_mail("c@ads.example"), "correspondent", "block"),
        (build_mail("a@friends.example"), "block", "allow"),
        (build_mail(MANAGER), "content", "correspondent"),
        (build_failing_mail(BANK), "content", "forged"),
        (build_failing_mail("a@shop.example"), "forged", "content"),
    ]
    messages, user_reasons, base_reasons = map(list, zip(*expected, strict=True))
    assert get_reasons(SpamFilter(user.path), *messages) == user_reasons
    for name, reasons in (("lee", user_reasons), ("new", base_reasons), (None, base_reasons)):
        assert [v.reason for v in users.classify([name] * len(messages), messages)] == reasons


def test_rules_need_a_spam_filter_that_parses_mail():
    topics, texts = SpamFilter(), SpamFilter(tokenizer="text")
    topics.block("@ads.example")
    topics.learn(["late goal", "hot soup"], ["sport", "food"])
    texts.train(SAMPLE_MAIL_DIRECTORY)
    assert topics.settings.has_topic_features
    assert get_reasons(topics, build_mail("a@ads.example")) == ["content"]
    for spam_filter in (topics, texts, SpamFilter(algorithm="gaussian")):
        with pytest.raises(UsageError, match="sender rules need a spam filter"):
            spam_filter.allow(MANAGER)
        with pytest.raises(UsageError, match="sender rules need a spam filter"):
            spam_filter.train(sent=SAMPLE_MAIL_DIRECTORY / "ham")
