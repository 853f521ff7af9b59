import pytest

from spamnb.mail.concatenation import split_concatenated_messages


def build_message(extra_fields=b"", body=b"text\n", recipient=b"ann"):
    header = b"Delivered-To: %b\nFrom: bob\nMessage-ID: <1@x>\n" % recipient
    return header + extra_fields + b"\n" + body


QUOTED = b"\n" + build_message()
MULTIPART = build_message(
    b'Content-Type: multipart/mixed;\n boundary= "b"\n', b"--b\n" + QUOTED + b"--b--\n"
)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_messages_are_split_outside_multiparts(newline):
    messages = [
        raw.replace(b"\n", newline) for raw in (build_message(), MULTIPART, build_message())
    ]
    assert split_concatenated_messages(newline.join(messages)) == messages


@pytest.mark.parametrize(
    "raw",
    [
        build_message(body=build_message(recipient=b"carol")),
        build_message(body=build_message(b"not a field\n")),
        build_message(body=b"Delivered-To: ann\nFrom: bob\n\nno Message-ID\n"),
        build_message(body=b"Delivered-To: ann\nFrom: bob\nMessage-ID: <2@x>\n"),
        build_message(b"Content-Type: message/rfc822\n", build_message()),
        b"Return-Path: <>\nFrom: bob\nMessage-ID: <1@x>\n\nbounce\n\n" * 2,
    ],
)
def test_quoted_and_incomplete_headers_do_not_start_a_message(raw):
    assert split_concatenated_messages(raw) == [raw]
