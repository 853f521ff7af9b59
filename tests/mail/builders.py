"""Build and parse small MIME messages."""

import base64
import zlib

from spamnb.mail.message import parse_message


def build_multipart(subtype, *parts):
    body = "".join(f"--{subtype}\nContent-Type: {part}\n" for part in parts)
    return f"multipart/{subtype}; boundary={subtype}\n\n{body}--{subtype}--"


def parse_entity(entity):
    return parse_message(f"Subject: s\nContent-Type: {entity}")


def parse_attachment(content_type, content):
    encoded = base64.encodebytes(content).decode()
    return parse_entity(
        build_multipart("mixed", f"{content_type}\nContent-Transfer-Encoding: base64\n\n{encoded}")
    )


REPORTER = "Mara Quill <mara@example.com>"
NOTE = "This one got through.\n\nMara Quill\nLarch Joinery, https://larch.example.org/"
EXTERNAL_RELAY = "Received: from bulk (bulk [203.0.113.9]) by mx.example.com with ESMTP; today\n"
FILTER_REPORT = """\
The scanner on the host "mx" has classified this incoming message as probable spam. It is attached
to this one, so that you can read it, or label similar mail in the future. If that decision is wrong
or you have any other question, please ask the administrator of this system for the details.

Content preview:  {preview} [...]

Content analysis details:   (7.2 points, 5.0 required)

 pts rule name              description
---- ---------------------- --------------------------------------------------
 4.8 RCVD_IN_BLOCKLIST      RBL: Received via a listed relay
                            [see <https://blocklist.example.net/?203.0.113.9>]
 2.4 RDNS_NONE              Delivered by a host with no rDNS
"""


def build_mail(subject, body, sender="deals@bulk.example.net"):
    return f"From: {sender}\nTo: list@example.org\nSubject: {subject}\n\n{body}\n".encode()


def join_parts(header, parts):
    """Return a multipart/mixed message of `header`, and `parts` that start with a media type."""
    delimiter = b"\n--=_%d" % sum(map(len, parts))
    body = b"".join(b"%b\nContent-Type: %b" % (delimiter, part) for part in parts)
    content_type = b'Content-Type: multipart/mixed; boundary="%b"\n' % delimiter[3:]
    return header + content_type + body + delimiter + b"--\n"


def attach(original, content_type="message/rfc822", encoded=False):
    if encoded:
        content_type += "\nContent-Transfer-Encoding: base64"
        original = base64.encodebytes(original)
    return f"{content_type}\nContent-Disposition: attachment\n\n".encode() + original


def build_report_safe(original, mode=1, report=FILTER_REPORT, relays=""):
    """Wrap `original` as SpamAssassin does, and put the fields `relays` on top."""
    message = parse_message(original)
    fields = dict(message.header.first_values)
    fields["subject"] = " **JUNK**" + fields.get("subject", "")
    header = f"{relays}Received: from localhost by mx with SpamAssassin (version 4.0.1); today\n"
    for name in ("from", "to", "subject", "date", "message-id"):
        header += f"{name}:{fields[name]}\n" if name in fields else ""
    report = report.format(preview=" ".join(message.text.split())[:200])
    media_type = "message/rfc822" if mode == 1 else "text/plain"
    parts = [
        f"text/plain; charset=UTF-8\n\n{report}".encode(),
        attach(original, f"{media_type}; x-spam-type=original"),
    ]
    return join_parts(header.encode("latin-1"), parts)


def build_forward(*attachments, note=NOTE, subject="Fwd: look", sender=REPORTER, relays=""):
    """Return a message with `attachments`, and a `note` that is plain text or a part's bytes."""
    header = f"{relays}From: {sender}\nTo: abuse@example.com\nSubject: {subject}\n"
    header += f"Message-ID: <{zlib.crc32(b''.join(attachments))}@example.com>\n"
    note = f"text/plain\n\n{note}".encode() if isinstance(note, str) else note
    return join_parts(header.encode(), [note, *attachments])
