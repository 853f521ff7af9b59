import pytest

from spamnb.mail.headers import extract_header_block, is_well_formed_block
from spamnb.mail.message import parse_message
from spamnb.mail.scanning import FieldParser


@pytest.mark.parametrize(
    ("raw", "subject", "text"),
    [
        ("Dear friend: hello\nthere", "", "Dear friend: hello there"),
        ("URGENT: call\n\nnow", "", "URGENT: call now"),
        ("From here on\nall is well", "", "From here on all is well"),
        ("To: be honest\nI forgot", "", "To: be honest I forgot"),
        ("Subject: hi\nsome text", "hi", "some text"),
        ("Subject: hi\nWarning: text\nmore", "hi", "Warning: text more"),
        ("Subject: hi\nto : you\n\nmore", "hi", "to : you more"),
        ("subject: two\n lines\n\nbody", "two lines", "body"),
        ("\n\nFrom: a\nSubject: s\n\nbody", "s", "body"),
        ("Subject: only", "only", ""),
        ("From: a\nSubject: s\nno blank line\n\nrest", "s", "no blank line rest"),
        ("From: a\nTo: b\nbad fold\nSubject: s\nDate: d\nX-Spam: yes\n\nbody", "s", "body"),
        ("Subject: [SPAM] *****SPAM***** cheap spam\n\n", "cheap spam", ""),
        ("Subject: =?utf-8?B?Y2Fmww==?=\n =?utf-8?B?qQ==?= ok\n\n", "café ok", ""),
        ("Subject: =?x-what?Q?a_b?= =?latin1?q?=E9?=\n\n", "a bé", ""),
    ],
)
def test_header_is_separated_from_body(raw, subject, text):
    message = parse_message(raw)
    assert (message.subject, " ".join(message.text.split())) == (subject, text)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_field_parser_returns_only_the_named_fields_of_the_header(newline):
    raw = b"TO: a\n b\nReply-To: c\nX-Note: to: d\nto: e\n\nTo: body\n".replace(b"\n", newline)
    fields = FieldParser(["to"]).parse_fields(extract_header_block(raw))
    assert [(name, value.split()) for name, value in fields] == [("to", ["a", "b"]), ("to", ["e"])]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [(b"To: a\n b\nCc: c\n\nsome text", True), (b"To: a\nsome text\nCc: c\n\n", False)],
)
def test_is_well_formed_block(raw, expected):
    assert is_well_formed_block(extract_header_block(raw)) == expected


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("", []),
        ("\nTo", []),
        ("\nTo ", []),
        ("\nTo:", [("to", "")]),
        ("\ntO \t:a\n\tb\n", [("to", "a\n\tb")]),
        ("\nTop: a\n To: b\nTo\n : c\n\xc9: d", []),
    ],
)
def test_field_parser_matches_whole_names_at_line_starts(block, expected):
    assert FieldParser(["to"]).parse_fields(block) == expected
