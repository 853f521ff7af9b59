"""The exports of other programs that are refused by name."""

import shutil

import pytest

from spamnb import read_sources
from spamnb.errors import SourceError
from tests.sources.support import build_zip, read_labels
from tests.support import CASES, HAM, run_failing, write_files

EXPORTS = CASES / "exports"
FASTTEXT = (EXPORTS / "label_prefix.txt").read_bytes()
OLM = (EXPORTS / "mac_export.olm").read_bytes()
PROTON_FILES = {f"mail/{p.name}": p.read_bytes() for p in (EXPORTS / "proton_export").iterdir()}


@pytest.mark.parametrize("name", ["t.txt", "t.train", "t", "t.csv"])
@pytest.mark.parametrize(
    "content",
    [
        FASTTEXT,
        b"\xef\xbb\xbf\r\n" + FASTTEXT.replace(b"\n", b"\r\n"),
        b"__label__a __label__b one, two\n",
        b"one, two __label__a\nthree __label__b\n",
    ],
    ids=range(4),
)
def test_fasttext_is_named(tmp_path, name, content):
    with pytest.raises(SourceError, match="fastText's format cannot be read; convert it"):
        list(read_sources(write_files(tmp_path, {name: content}) / name))


@pytest.mark.parametrize("command", ["train", "classify"])
def test_commands_refuse_piped_fasttext(model, command):
    assert "fastText" in run_failing(command, "-", "--model", model, input=FASTTEXT)


def test_fasttext_label_in_mail_or_in_a_cell_is_read(tmp_path):
    files = {
        "mail": b"Subject: __label__a\nTo: __label__b x@example.com\nFrom: y@example.com\n\nhi\n",
        "note": b"Write __label__a\nbefore each line\n",
        "t.tsv": b"__label__a\tone two three\n__label__a\tfour five six\n",
    }
    names = read_labels(write_files(tmp_path, files))
    assert list(names) == ["mail", "note", "t.tsv:1", "t.tsv:2"]


@pytest.mark.parametrize(
    ("name", "cause"), [("mac_export.olm", "Outlook's OLM"), ("proton_export", "Proton Mail's")]
)
def test_export_is_refused_in_one_line(name, cause):
    (line,) = run_failing("train", EXPORTS / name).splitlines()
    assert cause in line and "IMAP" in line


@pytest.mark.parametrize("is_archive", [False, True])
@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"export.olm": OLM}, "Outlook's OLM"),
        ({"me/com.microsoft.__Messages/Inbox/1.xml": b"<emails/>"}, "Outlook's OLM"),
        (PROTON_FILES, "Proton Mail's"),
    ],
    ids=range(3),
)
def test_nested_export_is_skipped_with_one_warning(tmp_path, files, cause, is_archive):
    files, warnings = files | {"1.eml": HAM}, []
    write_files(tmp_path, {"all.zip": build_zip(files)} if is_archive else files)
    sources = read_sources(ham=tmp_path, warn=warnings.append)
    assert [message.data for message in sources.read_labelled()] == [HAM]
    assert len(warnings) == 1 and cause in warnings[0]


def test_unpacked_olm_is_refused(tmp_path):
    shutil.unpack_archive(EXPORTS / "mac_export.olm", tmp_path, "zip")
    with pytest.raises(SourceError, match="Outlook's OLM"):
        list(read_sources(tmp_path))


def test_proton_export_is_read_without_labels_or_warnings():
    labels = read_labels(EXPORTS / "proton_export", warn=pytest.fail)
    assert [(name[-4:], label) for name, label in labels.items()] == [(".eml", None)] * 5
