import pytest

from spamnb.mail import wrappers
from spamnb.mail.identity import compute_identity
from spamnb.mail.message import parse_message
from tests.mail.builders import (
    EXTERNAL_RELAY,
    FILTER_REPORT,
    NOTE,
    attach,
    build_forward,
    build_mail,
    build_multipart,
    build_report_safe,
    join_parts,
    parse_entity,
)
from tests.support import CASES

SPAM = build_mail("Cheap watches", "Order at https://watches.example.net/now today")
MULTIPART_SPAM = join_parts(
    b"From: a@b.example\nSubject: Loans\n", [b"text/html\n\n<p>Low rates", b"image/gif\n\nGIF89a"]
)
HAM = build_mail("Rehearsal", "We meet on Thursday at six", "wren@example.org")
STRANGER = "Deals <deals@pills.example>"
IMAGE = b"image/gif\nContent-Disposition: inline\n\nGIF89a"
HTML_NOTE = build_multipart(
    "alternative",
    f"text/plain\n\n{NOTE}",
    'text/html\n\n<p>This one got through.<p>Mara Quill<br><a href="https://x.example/">Larch</a>',
).encode()


def assert_same_messages(messages, expected):
    expected = list(map(parse_message, expected))
    assert list(map(compute_identity, messages)) == list(map(compute_identity, expected))
    assert [m.header.fields for m in messages] == [m.header.fields for m in expected]


def extract(raw):
    return wrappers.extract_reported_spam(parse_message(raw))


@pytest.mark.parametrize("mode", [1, 2])
@pytest.mark.parametrize("original", [SPAM, MULTIPART_SPAM])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_report_safe_wrapper_yields_its_original(mode, original, newline):
    wrapper = parse_message(build_report_safe(original, mode).replace(b"\n", newline))
    assert_same_messages([wrappers.unwrap_report_safe(wrapper)], [original])


@pytest.mark.parametrize(
    "relay",
    [
        "Received: from localhost (localhost [127.0.0.1]) by mx with ESMTP; today\n",
        "Received: from gateway ([10.1.2.3]) by store ([203.0.113.1]) with ESMTPS; today\n",
        "Received: from pop.example.com [203.0.113.1] by localhost with POP3; today\n",
        EXTERNAL_RELAY,
    ],
    ids=["reinjected", "gateway", "fetchmail", "copied from the original"],
)
def test_local_relays_do_not_prevent_unwrapping(relay):
    original = EXTERNAL_RELAY.encode() + SPAM
    wrapper = parse_message(build_report_safe(original, relays=relay))
    assert_same_messages([wrappers.unwrap_report_safe(wrapper)], [original])


@pytest.mark.parametrize(
    "forgery",
    [
        (CASES / "today/forged_report.eml").read_bytes(),
        build_report_safe(HAM, relays=EXTERNAL_RELAY),
        build_report_safe(HAM, relays=EXTERNAL_RELAY.replace("203.0.113.9", "IPv6:2001:db8::1")),
        build_report_safe(HAM).replace(b"wren@example.org", b"deals@pills.example", 1),
        build_report_safe(HAM).replace(b"Rehearsal", b"Cheap pills", 1),
        build_report_safe(HAM, report="Pills: https://pills.example/"),
        build_report_safe(HAM, report=FILTER_REPORT + "\nPills: https://pills.example/"),
        build_report_safe(HAM, report="Dear friend, claim your prize. " * 12),
        build_report_safe(HAM, report=FILTER_REPORT + "\nDear friend, claim your prize." * 40),
        build_report_safe(HAM).replace(b"text/plain; charset=UTF-8", b"image/gif"),
        build_report_safe(HAM)[:-3] + b"\nContent-Type: " + IMAGE,
    ],
    ids=range(11),
)
def test_forged_report_safe_wrapper_is_not_unwrapped(forgery):
    message = parse_message(forgery)
    assert wrappers.unwrap_report_safe(message) is message
    assert wrappers.extract_reported_spam(message) == []


@pytest.mark.parametrize(
    ("content_type", "encoded"),
    [
        ("message/rfc822", False),
        ("message/rfc822", True),
        ('application/octet-stream; name="offer.eml"', True),
    ],
)
@pytest.mark.parametrize("note", ["", NOTE, HTML_NOTE], ids=["empty", "plain", "html"])
def test_report_yields_each_attachment(content_type, encoded, note):
    originals = [MULTIPART_SPAM, SPAM]
    attachments = [attach(original, content_type, encoded) for original in originals]
    assert_same_messages(extract(build_forward(*attachments, note=note)), originals)


@pytest.mark.parametrize(
    "options",
    [
        {"subject": ""},
        {"subject": "More spam"},
        {"subject": "WG: Uhren"},
        {"note": "See https://www.example.com/helpdesk"},
        {"relays": EXTERNAL_RELAY.replace("ESMTP", "ESMTPSA")},
        {"sender": "list@example.org", "note": "Again\n-- \nhttps://blog.example/"},
        {"relays": EXTERNAL_RELAY, "subject": "Fwd: Cheap watches", "note": "Another one"},
        {"sender": "pat@home.example", "subject": "Fwd: Cheap watches", "note": "Another one"},
    ],
    ids=str,
)
def test_report_is_recognized(options):
    assert_same_messages(extract(build_forward(attach(SPAM), **options)), [SPAM])


def test_signature_may_have_a_logo():
    assert_same_messages(extract(build_forward(IMAGE, attach(SPAM))), [SPAM])


def test_forwarded_report_safe_wrapper_yields_the_innermost_original():
    assert_same_messages(extract(build_forward(attach(build_report_safe(SPAM)))), [SPAM])


@pytest.mark.parametrize(
    "options",
    [
        {"sender": STRANGER, "note": "Cheap pills", "subject": "Cheap pills"},
        {"sender": STRANGER, "note": "Cheap pills", "subject": "Fwd: Cheap pills"},
        {"sender": STRANGER, "note": "Cheap pills", "subject": "Rehearsal"},
        {"sender": STRANGER, "note": "Cheap pills", "relays": EXTERNAL_RELAY},
        {"sender": STRANGER, "note": "Pills\n-- \nDeals https://pills.example/"},
        {"sender": STRANGER, "note": "Pills at www.pills.example"},
        {"sender": STRANGER, "note": "Call (555) 010-2030"},
        {"sender": STRANGER, "note": IMAGE},
        {"note": "Cheap pills", "subject": "Cheap pills"},
        {"note": "Pills https://pills.example/"},
        {"note": b'text/html\n\n<img src="https://pills.example/a.gif">'},
        {"note": IMAGE},
        {"note": b"application/pdf\n\n%PDF-1.4"},
        {"note": " ".join(f"prize{number}" for number in range(200))},
        {"note": NOTE, "relays": EXTERNAL_RELAY},
    ],
    ids=lambda options: str(options)[:80],
)
def test_spam_with_attached_ham_is_no_report(options):
    assert extract(build_forward(attach(HAM), **{"subject": "Fwd: Rehearsal"} | options)) == []


def test_copies_count_once_and_the_number_of_originals_is_limited():
    copies = [attach(b"Message-ID: <%d@bulk>\n%b" % (number, SPAM)) for number in range(9)]
    assert len(extract(build_forward(*copies))) == 1
    distinct = [attach(build_mail("Offer", f"Number {number}")) for number in range(99)]
    assert len(extract(build_forward(*distinct))) == wrappers.MAX_ORIGINALS


@pytest.mark.parametrize("attachment", [attach(b""), attach(b"\0\1", "x/y; name=a.eml", True)])
def test_attachment_that_is_not_mail_is_no_original(attachment):
    assert extract(build_forward(attachment)) == []


def test_forwarded_text_and_links_are_removed():
    html_spam = b'Subject: Loans\nContent-Type: text/html\n\n<a href="http://x.example">Low</a>'
    forward = build_forward(attach(html_spam), attach(SPAM, "x/y; name=a.eml", True), note="Scam?")
    message = wrappers.remove_forwarded_text(parse_message(forward))
    assert (message.text.strip(), message.links) == ("Scam?", [])


@pytest.mark.parametrize("subtype", ["digest", "report"])
def test_digests_and_bounces_forward_nothing(subtype):
    message = parse_entity(build_multipart(subtype, f"message/rfc822\n\n{HAM.decode()}"))
    assert wrappers.remove_forwarded_text(message) is message
