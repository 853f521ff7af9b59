"""Compare the parsed text of the public corpora with the `email` package's and mail-parser's."""

import email
import html
import json
import re
import unicodedata

import pytest

from spamnb.mail.message import parse_message

MESSAGE_PATTERNS = [
    pytest.param("spamassassin/*/*", marks=pytest.mark.slow),
    pytest.param("enron/*/*/*", marks=pytest.mark.slow),
    pytest.param("ccert/*/*", marks=pytest.mark.slow),
    "mlia/*/*/*",
    "mime/mail-parser/resources/eml/*/*.eml",
    "mime/MimeKit/*/*/messages/*",
]


def extract_words(text):
    """Return the words of `text`, treating soft hyphens and trade mark signs as spamnb does."""
    text = text.replace("\xad", "").replace("™", " ")
    return set(re.findall(r"\w+", unicodedata.normalize("NFKC", text).lower()))


def extract_reference_texts(part):
    """Yield the plain texts that `email` finds, except where spamnb differs by design."""
    if part.get_content_type() in ("message/delivery-status", "message/feedback-report"):
        return  # Machine-readable fields, which `email` presents as text.
    if part.get_content_maintype() == "message" and part["Content-Transfer-Encoding"] == "base64":
        return  # `email` leaves such a message encoded.
    if part.is_multipart():
        for child in part.get_payload():
            yield from extract_reference_texts(child)
    elif (
        part.get_content_type() == "text/plain"
        and (payload := part.get_payload(decode=True)) is not None
    ):
        if any("Base64" in type(defect).__name__ for defect in part.defects):
            return  # `email` fails on malformed base64, or decodes what is not base64.
        if (encoding := part.get("Content-Transfer-Encoding", "")) != encoding.strip():
            return  # `email` does not decode when white space follows the encoding's name.
        if part.get_param("delsp", "").lower() == "yes":
            return  # `email` does not join flowed lines.
        try:
            text = payload.decode(part.get_content_charset("ascii"))
        except (LookupError, UnicodeError):
            text = None
        if text is None or re.search("[À-ÿ]{4}|[ÂÃ][\x80-\xbf]|â\x80", text):
            # The charset is wrong, so `email` decodes only the ASCII lines correctly.
            text = b"\n".join(filter(bytes.isascii, payload.splitlines())).decode()
        # Armour and uuencode are not words.
        yield re.sub(r"(?s)-----BEGIN .*?(?:-----END|\Z)|begin \d{3} .*?\nend", "", text)


@pytest.mark.parametrize("pattern", MESSAGE_PATTERNS)
def test_text_has_every_word_that_the_email_package_finds(corpora, pattern):
    files = sorted(corpora.glob(pattern))
    missing_by_file = {}
    for file in files:
        message = parse_message(file.read_bytes())
        reference = email.message_from_bytes(file.read_bytes())
        ends_early = any("Separator" in type(defect).__name__ for defect in reference.defects)
        if ends_early and len(message.header.fields) > 1:
            continue  # At a badly folded line, `email` takes the rest of the header for text.
        if missing := extract_words(" ".join(extract_reference_texts(reference))) - extract_words(
            f"{message.subject} {message.text}"
        ):
            missing_by_file[file.name] = sorted(missing)[:5]
    assert files
    assert missing_by_file == {}


KNOWN_DIFFERENCES = {
    "legacy/026": "mail-parser leaves a uuencoded text undecoded",
    "legacy/033": "Latin-1 labelled UTF-8: mail-parser loses the umlauts",
    "legacy/049": "mail-parser gives uuencode inside a text as words",
    "legacy/052": "the same",
    "malformed/009": "at an unclosed multipart, mail-parser takes the next part's header for text",
    "malformed/011": "the same",
    "malformed/012": "the same",
    "malformed/020": "with a boundary missing, mail-parser gives markup and part headers as text",
    "malformed/021": "the same",
    "rfc/000": "mail-parser gives audio and image parts with broken base64 as text",
    "thirdparty/002": "a base64 part with one invalid word: mail-parser keeps it undecoded",
}


def extract_expected_texts(message):
    for part in message["parts"]:
        body = part["body"]
        yield body.get("Text", "")
        markup = r"(?is)<(style|title|script).*?</\1>|<[^>]*>"
        yield html.unescape(re.sub(markup, " ", body.get("Html", "")))
        if "Message" in body:
            yield from extract_expected_texts(body["Message"])


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_text_has_every_word_that_mail_parser_expects(corpora, newline):
    differing_names = set()
    for file in corpora.glob("mime/mail-parser/resources/eml/*/*.eml"):
        expected = " ".join(
            extract_expected_texts(json.loads(file.with_suffix(".json").read_bytes()))
        )
        raw = file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", newline)
        if extract_words(expected) - extract_words(parse_message(raw).text):
            differing_names.add(f"{file.parent.name}/{file.stem}")
    assert differing_names == KNOWN_DIFFERENCES.keys()
