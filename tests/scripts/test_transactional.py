import email
import email.policy

import pytest

from scripts.experiments.transactional import (
    HALVES,
    RECEIPT_COUNT,
    Record,
    build_half,
    build_message,
    build_receipts,
    read_records,
)


def parse_message(data):
    return email.message_from_bytes(data, policy=email.policy.default)


def test_receipts_and_halves_partition_the_records():
    headings = [(record.sender, record.subject) for record in read_records()]
    assert len(set(headings)) == len(headings) == RECEIPT_COUNT + 200
    subjects = [subject for _, subject in headings]
    groups = build_receipts(), *map(build_half, HALVES)
    assert [[parse_message(data)["Subject"] for data in group] for group in groups] == [
        subjects[:RECEIPT_COUNT],
        subjects[RECEIPT_COUNT::2],
        subjects[RECEIPT_COUNT + 1 :: 2],
    ]


@pytest.mark.parametrize("half", HALVES)
def test_each_half_is_valid_mail_from_example_domains_in_three_mime_forms(half):
    messages = list(map(parse_message, build_half(half)))
    content_types = {message.get_content_type() for message in messages}
    assert content_types == {"text/plain", "text/html", "multipart/alternative"}
    for message in messages:
        (address,) = message["From"].addresses
        assert address.domain.endswith(".example")
        assert message["Message-ID"].endswith(f"@{address.domain}>")
        assert not any(part.defects for part in message.walk())


def test_bodies_are_deterministic_and_have_the_text_and_links():
    for index in range(10):
        record = Record("A & B <a@b.example>", f"Order {index}", ["Café & tea", "[Pay]"])
        assert build_message(record) == build_message(record)
        for part in parse_message(build_message(record)).walk():
            if part.get_content_type() == "text/plain":
                assert part.get_content().startswith("Café & tea\n\nPay: https://www.b.example/")
            elif part.get_content_type() == "text/html":
                expected = '<p>Café &amp; tea</p>\n<p><a href="https://www.b.example/'
                assert expected in part.get_content()
