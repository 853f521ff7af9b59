"""A sample table, and helpers for the tests of tables."""

from spamnb import read_sources
from tests.support import write_files

ROWS = [("ham", "See you at the café, ok"), ("spam", "Win £900 now"), ("ham", "NA")]
CSV_TEXT = 'label,text\nham,"See you at the café, ok"\nspam,Win £900 now\nham,NA\n'
CSV_BODY = CSV_TEXT.partition("\n")[2]
JSON_LINES = [f'{{"label": "{label}", "text": "{text}"}}' for label, text in ROWS]


def read_rows(tmp_path, content, name="t.csv", **options):
    write_files(tmp_path, {name: content})
    return [(message.label, message.data) for message in read_sources(tmp_path / name, **options)]


def read_row_labels(tmp_path, content, **options):
    return [label for label, _ in read_rows(tmp_path, content, **options)]


def build_csv(header, *cells):
    return f"text,{header}\n" + "".join(f"some words {n},{c}\n" for n, c in enumerate(cells))
