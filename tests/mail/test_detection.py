import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.mail.detection import MailEvidence, is_mail
from spamnb.mail.headers import parse_header
from spamnb.mail.message import has_header, is_normalized_text, normalize_message, parse_message

HEADER = MailEvidence.HEADER
TRANSPORT = MailEvidence.TRANSPORT
SUBJECT_OR_TRANSPORT = MailEvidence.SUBJECT_OR_TRANSPORT
RECIPIENT = MailEvidence.RECIPIENT
ENVELOPE = b"From a@example.com Tue Mar  4 09:15:00 2025\n"


def join_fragments(fragments):
    return st.lists(st.sampled_from(fragments.split(b"|")), max_size=8).map(b"".join)


@pytest.mark.parametrize("is_parsed", [False, True])
@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (b"", set()),
        ("Win a prize", set()),
        ("URGENT: call now\n\nplease", set()),
        ("To: be honest\nI forgot", set()),
        ("Subject: no body", {HEADER}),
        ("From: Ann\nDate: today\n\nPlease call me", {HEADER}),
        ("Subject: hi\ntext", {HEADER, SUBJECT_OR_TRANSPORT}),
        (b"From: a\nNewsgroups: b\nSubject: c\n\ntext", {HEADER, SUBJECT_OR_TRANSPORT}),
        (b"From: a\nMessage-ID: <1@x>\n\n", {HEADER, TRANSPORT, SUBJECT_OR_TRANSPORT}),
        (b"From: a\nTo: b\n\ntext", {HEADER, RECIPIENT}),
        (ENVELOPE + b"From: a\n\ntext", {HEADER, RECIPIENT}),
        (b"Received: by x\r\nFrom: a\r\n\r\ntext", set(MailEvidence)),
        ("Received: by x\nFrom: a\n\ntext".encode("utf-16"), set(MailEvidence)),
    ],
)
def test_is_mail_for_each_kind_of_evidence(document, expected, is_parsed):
    message = parse_message(document) if is_parsed else None
    assert {each for each in MailEvidence if is_mail(document, each, message)} == expected


def test_default_evidence_is_a_subject_with_text_or_a_transport_field():
    assert is_mail("Subject: hi\ntext")
    assert is_mail("From: a\nMessage-ID: <1@x>\n\n")
    assert not is_mail("From: a\nTo: b\n\ntext")


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("Subject: hi", True),
        ("\r\nFrom: a\r\nTo: b\r\n\r\ntext", True),
        ("From a@example.com Tue Mar  4 09:15:00 2025\nTo: b\n\ntext", True),
        ("\ufeffSubject: hi\n\ntext", True),
        ("URGENT: call now", False),
        ("From here on\nall is well", False),
        ("http://example.com", False),
        ("", False),
    ],
)
def test_has_header(raw, expected):
    assert has_header(raw) == has_header(raw.encode()) == expected


@given(join_fragments(b"\n|\r|\r\n| |a|Subject:|To:|To:a\n|to:b\r\n|From:a\n|Received:a\n|X-A:b\n"))
def test_has_header_agrees_with_the_header_parser(raw):
    data = normalize_message(raw)
    assert has_header(raw) == bool(parse_header(data, 0, len(data)).fields)


@given(join_fragments(b"\n|\r| |:|a|\xef\xbb\xbf|From |>From |To: x\n|\nX-Spam-Status: No\n"))
def test_normalized_text_has_no_header_and_is_unchanged_by_normalization(raw):
    if is_normalized_text(raw):
        assert not has_header(raw)
        assert normalize_message(raw) == raw.lstrip(b"\n")
