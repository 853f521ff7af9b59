from collections import Counter

import pytest

from spamnb import read_sources
from spamnb.errors import SourceError
from tests.support import write_files
from tests.tables.support import build_csv, read_row_labels, read_rows


def test_subject_is_joined_to_multiline_text(tmp_path):
    content = 'Subject,Message,Spam/Ham\nHi,"one\nspam, eggs",ham\n'
    assert read_rows(tmp_path, content) == [("ham", "Subject: Hi\n\none\nspam, eggs")]


def test_text_columns_are_joined_and_reported(tmp_path):
    write_files(tmp_path, {"t.csv": "title,more,label\nHi,there,ham\n,alone,spam\n"})
    sources = read_sources(tmp_path / "t.csv", text_column=["title", "more"])
    assert [message.data for message in sources] == ["Hi\n\nthere", "alone"]
    assert (
        sources.statistics[0]
        .column_notes[0]
        .endswith("column 'title' and 'more', labels from 'label'")
    )


def test_ambiguous_columns_are_named_and_can_be_chosen(tmp_path):
    content = "a,b,p,q\none two,uno dos,1,0\nthree four,tres cuatro,0,1\n"
    with pytest.raises(SourceError, match=r"'b' or 'a'.*--text-column"):
        read_rows(tmp_path, content)
    with pytest.raises(SourceError, match=r"'p' or 'q'.*--label-column"):
        read_rows(tmp_path, content, text_column="A")
    assert read_rows(tmp_path, content, text_column="2", label_column="q")[0] == ("0", "uno dos")


@pytest.mark.parametrize(
    "header", ["intent,resolved", "queue,resolved", "category,priority", "label,is_spam"]
)
def test_two_label_candidates_are_an_error(tmp_path, header):
    content = build_csv(header, "a,1", "a,0", "b,1", "b,0")
    with pytest.raises(SourceError, match=r"the label may be .*--label-column"):
        read_rows(tmp_path, content)
    assert read_row_labels(tmp_path, content, label_column="2") == ["a", "a", "b", "b"]


def test_dates_ids_and_constants_are_not_labels(tmp_path):
    cells = [f"{queue},{n},2025-03-04,web" for n, queue in enumerate("aabb")]
    assert read_row_labels(tmp_path, build_csv("queue,id,day,via", *cells)) == list("aabb")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (("Phishing Email", "Safe Email", "safe email"), ["spam", "ham", "ham"]),
        (("phishing", "legitimate"), ["spam", "ham"]),
        (("1", "1.0", "2.0", "2", "nan"), ["1", "1", "2", "2", None]),
        (("1.0", "0.0", "1"), ["1", "0", "1"]),
        (("safe", "unsafe"), ["safe", "unsafe"]),
        (("good", "normal"), ["good", "normal"]),
        (("Spam", "work", "HAM"), ["spam", "work", "ham"]),
    ],
)
def test_label_values_are_normalized(tmp_path, cells, expected):
    assert read_row_labels(tmp_path, build_csv("label", *cells)) == expected


def test_other_classes_keep_their_names(tmp_path):
    content = "text,topic\na b,0\nc d,1\ne f,2\ng h,Art\ni j,art\n"
    assert [label for label, _ in read_rows(tmp_path, content)] == ["0", "1", "2", "Art", "Art"]


def test_late_third_class_keeps_0_and_1_as_classes(tmp_path):
    actual = read_row_labels(tmp_path, build_csv("label", *"0" * 9000, *"1" * 9000, "2"))
    assert Counter(actual) == {"0": 9000, "1": 9000, "2": 1}


@pytest.mark.parametrize("header", ["title,body", "Body,Headline"])
def test_title_is_joined_in_front_of_the_body(tmp_path, header):
    cells = "Late,It never came" if header.startswith("title") else "It never came,Late"
    assert read_rows(tmp_path, f"{header},label\n{cells},a\n") == [("a", "Late\n\nIt never came")]


@pytest.mark.parametrize("header", ["question,answer", "text,comment"])
def test_two_columns_of_sentences_are_an_error(tmp_path, header):
    rows = [
        f"where is it {n},it is on its way and will arrive in {n} days or so,a" for n in range(4)
    ]
    with pytest.raises(SourceError, match=r"the text may be .*--text-column"):
        read_rows(tmp_path, "\n".join([f"{header},label", *rows]))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("<div style='x'><p>At the caf&eacute;</p></div>", "At the café"),
        ("one<br>two", "one\ntwo"),
        ("<a href='http://example.org/a'>here</a>", "here\nhttp://example.org/a"),
        ("caf&#233; if a < b", "café if a < b"),
        ("use a <div> if x<y &amp; y>z", "use a <div> if x<y &amp; y>z"),
    ],
)
def test_html_in_a_cell_is_read_as_its_text(tmp_path, cell, expected):
    assert read_rows(tmp_path, f"text,label\n{cell},a\n", delimiter=",") == [("a", expected)]


def test_repeated_header_is_dropped_but_a_class_may_have_the_name_of_its_column(tmp_path):
    content = "title,body,topic\nA,one,topic\ntitle,body,topic\nB,two,other\n"
    assert read_rows(tmp_path, content) == [("topic", "A\n\none"), ("other", "B\n\ntwo")]


def test_date_in_words_does_not_compete_with_the_text(tmp_path):
    content = "Date,question,topic\n3 March 2024,where is it,a\n4 March 2024,it never came,b\n"
    assert read_rows(tmp_path, content) == [("a", "where is it"), ("b", "it never came")]
