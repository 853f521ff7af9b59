import gzip
import io
import os
import tarfile

import pytest

from spamnb import read_sources
from spamnb.errors import SourceError
from tests.sources.support import build_zip, read_labels, zstd
from tests.support import CASES, HAM, SPAM, build_mbox, write_files


def build_tar(files, compression):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        link = tarfile.TarInfo("mail/ham/link")
        link.type, link.linkname = tarfile.SYMTYPE, "1"
        archive.addfile(link)
    return data.getvalue()


@pytest.mark.parametrize("archive_format", ["zip", "", "gz", "bz2", "xz"])
def test_archives_are_read_without_extraction(tmp_path, archive_format):
    files = {"mail/ham/1": HAM, "spam/2": SPAM, "__MACOSX/ham/._1": b"x", "ham/._1": b"x"}
    files["Junk.mbox.gz"] = gzip.compress(build_mbox(SPAM, SPAM))
    write_files(
        tmp_path,
        {"a": build_zip(files) if archive_format == "zip" else build_tar(files, archive_format)},
    )
    expected = {"1": "ham", "2": "spam", "Junk.mbox.gz:1": "spam", "Junk.mbox.gz:2": "spam"}
    assert read_labels(tmp_path / "a") == expected
    assert os.listdir(tmp_path) == ["a"]


@pytest.mark.parametrize(
    ("build_file", "cause"),
    [
        (lambda: build_zip({"spam/1": b"a" * 140_000_000}), "expands past the limit"),
        (
            lambda: gzip.compress(build_mbox(b"Subject: x\n\n" + b"a" * 140_000_000), 9),
            "expands past",
        ),
        (
            lambda: build_zip({"a": build_zip({"b": build_zip({"c": build_zip({"d": HAM})})})}),
            "nested",
        ),
        (lambda: build_zip({"spam/1": SPAM})[:-30], "not a zip file"),
        (lambda: gzip.compress(build_mbox(SPAM))[:-12], "ended before"),
        (lambda: build_zip({"[Content_Types].xml": "<x/>"}), "save a spreadsheet as CSV"),
    ],
)
def test_invalid_archive_error_names_the_file_and_cause(tmp_path, build_file, cause):
    write_files(tmp_path, {"bad": build_file()})
    with pytest.raises(SourceError, match=f"bad.*{cause}"):
        read_labels(tmp_path / "bad")


def test_zstd_files_are_decompressed(tmp_path):
    write_files(
        tmp_path,
        {"cur/1:2,S": zstd.compress(HAM), "Junk.zst": zstd.compress(build_mbox(SPAM, SPAM))},
    )
    assert [message.data.strip() for message in read_sources(tmp_path)] == [
        message.strip() for message in (SPAM, SPAM, HAM)
    ]


@pytest.mark.parametrize("is_extracted", [False, True])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("utf7_folders.tar", {b"ratatouille": "ham", b"loterie": "spam"}),
        ("dovecot_compressed.tar", {b"checkup": "ham", b"atlas": "ham"}),
    ],
)
def test_maildir_in_a_tar_file_is_labelled_as_on_disk(tmp_path, name, words, is_extracted):
    with tarfile.open(CASES / "today" / name) as archive:
        archive.extractall(tmp_path, filter="data")
    actual = list(
        read_sources(tmp_path if is_extracted else CASES / "today" / name).read_labelled()
    )
    assert len(actual) == 2
    assert {word: m.label for m in actual for word in words if word in m.data} == words
