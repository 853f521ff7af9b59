"""Data and helpers for the tests of models."""

import csv
import io
import json

from tests.support import HAM, SAMPLE_MAIL_DIRECTORY, SPAM

TOPIC_TEXTS = [
    f"{words} {n}"
    for n in range(30)
    for words in ("goal in the match", "soup with bread", "oil paint")
]
MESSAGE_POOL = [file.read_bytes() for file in sorted(SAMPLE_MAIL_DIRECTORY.glob("*/0[1-6].eml"))]
PROBES = [*MESSAGE_POOL[::3], SPAM, HAM, b""]


def compute_scores(spam_filter):
    return [verdict.score for verdict in spam_filter.classify_many(PROBES)]


def read_columns(path):
    with open(path, newline="", encoding="utf-8") as file:
        return map(list, zip(*list(csv.reader(file))[1:], strict=True))


def write_table(path, rows):
    """Write `rows`, which are pairs of a text and a label, as a CSV file."""
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return path


def export_model(spam_filter):
    spam_filter.export(export := io.StringIO())
    return export.getvalue()


def read_records(spam_filter):
    """Return the export's header and messages, without their times, source names and locations."""
    lines = map(json.loads, export_model(spam_filter).splitlines())
    return [
        {
            key: value
            for key, value in line.items()
            if key not in ("learned", "seen", "source", "location")
        }
        for line in lines
        if "token" not in line
    ]


def read_identities(spam_filter):
    return {record["identity"] for record in read_records(spam_filter)[1:]}
