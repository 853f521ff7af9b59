"""Builds mail from the model-written transactional ham of transactional.txt."""

import html
import json
import random
import re
from datetime import UTC, datetime, timedelta
from email import policy
from email.message import EmailMessage
from email.utils import format_datetime
from pathlib import Path
from typing import NamedTuple

HALVES = ("development", "held-out")
RECEIPT_COUNT = 12

_RECORDS_PATH = Path(__file__).with_suffix(".txt")
_FIRST_DATE = datetime(2026, 3, 1, tzinfo=UTC)
_MIME_FORMS = ("plain", "html", "alternative")
_LINK = re.compile(r"\[(.+?)\]")
_HTML_TEMPLATES = (
    "<html><body>\n{}\n</body></html>\n",
    '<html><body><table width="100%"><tr><td style="font-family:Arial,sans-serif">\n{}\n'
    "</td></tr></table></body></html>\n",
    '<!DOCTYPE html>\n<html><head><meta charset="utf-8"></head><body style="background:#f4f4f4">'
    '<div style="max-width:600px;margin:auto;background:#ffffff;color:#333333">\n{}\n'
    "</div></body></html>\n",
)


class Record(NamedTuple):
    """The text of one message. In `paragraphs`, square brackets enclose the text of a link."""

    sender: str
    subject: str
    paragraphs: list[str]


def read_records() -> list[Record]:
    """Return every record of transactional.txt, the `RECEIPT_COUNT` receipts first."""
    blocks = _RECORDS_PATH.read_text(encoding="utf-8").split("\n\n")
    records = (block.splitlines() for block in blocks if not block.startswith("#"))
    return [Record(*heading.split(" | "), paragraphs) for heading, *paragraphs in records]


def build_receipts() -> list[bytes]:
    """Return the receipts of the out-of-domain table, as plain text with a minimal header."""
    return [
        f"From: {sender}\nTo: reader@home.example\nSubject: {subject}\n\n{text}\n".encode()
        for sender, subject, (text,) in read_records()[:RECEIPT_COUNT]
    ]


def build_half(half: str) -> list[bytes]:
    """Return the messages of one of `HALVES`. Neither includes the out-of-domain receipts."""
    return list(map(build_message, read_records()[RECEIPT_COUNT:][HALVES.index(half) :: 2]))


def read_content_cases(directory: Path) -> list[bytes]:
    """Return the `good_*` cases that `directory`'s expected.json leaves to the classifier."""
    cases = json.loads((directory / "expected.json").read_bytes())["cases"]
    return [
        (directory / name).read_bytes()
        for name, case in cases.items()
        if name.startswith("good_") and case["reason"] == "content"
    ]


def build_message(record: Record) -> bytes:
    """Return `record` as delivered mail. Its sender and subject seed every random choice."""
    generator = random.Random(record.sender + record.subject)
    name, _, address = record.sender.rstrip(">").partition(" <")
    domain = address.partition("@")[2]
    identifier = generator.randbytes(8).hex()
    url = f"https://www.{domain}/r/{identifier}"
    date = format_datetime(_FIRST_DATE + timedelta(seconds=generator.randrange(90 * 86400)))
    is_reply = record.subject.startswith("Re:")

    message = EmailMessage(policy.default.clone(cte_type="7bit"))
    message["Authentication-Results"] = (
        f"mx.example.net; spf=pass smtp.mailfrom={domain}; dkim=pass header.d={domain}; "
        f"dmarc=pass header.from={domain}"
    )
    message["Received"] = (
        f"from smtp.{domain} (smtp.{domain} [203.0.113.{generator.randrange(1, 255)}]) "
        f"by mx.example.net with ESMTPS id {identifier[:10].upper()}; {date}"
    )
    message["From"] = f'"{name}" <{address}>'
    message["To"] = "robin@example.net"
    message["Subject"] = record.subject
    message["Date"] = date
    message["Message-ID"] = f"<{identifier}@{domain}>"
    if is_reply:
        parent_id = f"<{generator.randbytes(8).hex()}@example.net>"
        message["In-Reply-To"] = message["References"] = parent_id
    if "[Unsubscribe]" in record.paragraphs[-1]:
        message["List-Unsubscribe"] = f"<{url}>"

    plain_text = _LINK.sub(rf"\1: {url}", "\n\n".join(record.paragraphs))
    markup = "\n".join(f"<p>{html.escape(text, quote=False)}</p>" for text in record.paragraphs)
    page = generator.choice(_HTML_TEMPLATES).format(_LINK.sub(rf'<a href="{url}">\1</a>', markup))
    mime_form = "plain" if is_reply else generator.choice(_MIME_FORMS)
    if mime_form == "html":
        message.set_content(page, subtype="html", cte="quoted-printable")
    else:
        message.set_content(plain_text, cte="quoted-printable")
    if mime_form == "alternative":
        message.add_alternative(page, subtype="html", cte="quoted-printable")
        message.set_boundary(f"b_{identifier}")
    return message.as_bytes()
