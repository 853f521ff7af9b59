import gzip
import io
import os
import subprocess
import sys
import tempfile

import pytest

from spamnb import read_sources
from spamnb.errors import SourceError
from spamnb.labels.policy import LabelOrigin
from tests.sources.support import read_training_labels, zstd
from tests.support import HAM, SPAM, build_mbox, find_program, write_files
from tests.tables.support import CSV_BODY, CSV_TEXT, JSON_LINES, ROWS, read_rows


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"2 M1e C67c6c4a4\n\x01\x02N          0000000000000058\n" + HAM, "mdbox"),
        (b"Dovecot-LZ4\r*\x9b\xc5\0\1\0\0" + HAM, "LZ4"),
        (b"!BDN" + HAM, "PST"),
        (b"\x01\x01\x01\x01\n" + HAM, "MMDF"),
        (zstd.compress(HAM)[:-9], "ended before"),
    ],
)
def test_unsupported_format_is_named(tmp_path, content, name):
    write_files(tmp_path, {"ham/1": content, "ham/2": HAM})
    with pytest.raises(SourceError, match=f"ham/1: .*{name}"):
        read_training_labels(ham=tmp_path / "ham/1")
    warnings = []
    assert [message.data for message in read_sources(tmp_path, warn=warnings.append)] == [HAM]
    assert name in warnings[0]


@pytest.mark.parametrize("store", ["mdbox", "sdbox"])
def test_dovecot_dbox_stores_are_refused(store):
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        settings = f"mail_location = {store}:{home}/mail\nssl = no\nbase_dir = {home}/run\n"
        version = subprocess.check_output([find_program("dovecot"), "--version"], text=True)
        if not version.startswith("2.3"):
            settings = "dovecot_config_version = 2.4.0\ndovecot_storage_version = 2.4.0\n"
            settings += f"mail_driver = {store}\nmail_path = {home}/mail\nbase_dir = {home}/run\n"
        with open(f"{home}/conf", "w") as file:
            file.write(settings)
        subprocess.run(
            [find_program("doveadm"), "-c", f"{home}/conf", "save", "-m", "INBOX"],
            input=HAM,
            env={"HOME": home, "USER": "reader"},
            user=65534 if os.geteuid() == 0 else None,
            group=65534 if os.geteuid() == 0 else None,
            check=True,
        )
        with pytest.raises(SourceError, match="mdbox or sdbox cannot be read"):
            read_training_labels(ham=f"{home}/mail")


@pytest.mark.parametrize(
    "content", [CSV_TEXT, CSV_BODY, CSV_TEXT.encode("utf-16"), "\n".join(JSON_LINES)]
)
def test_table_is_detected_without_a_suffix(tmp_path, content):
    assert read_rows(tmp_path, content, "data") == ROWS


def test_labelled_message_is_never_read_as_a_table(tmp_path):
    write_files(tmp_path, {"spam/1.txt": CSV_BODY})
    assert [message.label for message in read_sources(tmp_path)] == ["spam"]
    assert [message.label for message in read_sources(spam=tmp_path / "spam/1.txt")] == ["spam"]


def build_delivered_message(number, body=b"Hello\n", fields=b""):
    header = b"Return-Path: <a@example.com>\nDelivered-To: me@example.com\nFrom: a@example.com\n"
    return b"%bMessage-ID: <%d@example.com>\n%b\n%b" % (header, number, fields, body)


def read_piped_messages(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    actual = list(read_sources(spam="-").read_labelled())
    assert all(message.origin is LabelOrigin.CORRECTION for message in actual)
    return [message.data.strip() for message in actual]


def test_several_piped_messages_are_several_corrections(monkeypatch):
    parts = b"--b\nContent-Type: message/rfc822\n\n%b\n--b--\n" % build_delivered_message(9)
    multipart = build_delivered_message(2, parts, b"Content-Type: multipart/mixed; boundary=b\n")
    messages = [build_delivered_message(1), multipart, build_delivered_message(3)]
    expected = [message.strip() for message in messages]
    assert read_piped_messages(monkeypatch, b"\n".join(messages)) == expected
    assert read_piped_messages(monkeypatch, build_mbox(*messages)) == expected


def test_single_piped_message_is_not_split(monkeypatch):
    quoted = build_delivered_message(2).replace(b"me@", b"other@")
    bounce = build_delivered_message(1, b"Your message was not delivered:\n\n" + quoted)
    assert read_piped_messages(monkeypatch, bounce) == [bounce.strip()]
    assert len(read_piped_messages(monkeypatch, build_mbox(b"X-Status: D\n" + SPAM))) == 1


def test_only_messages_named_directly_are_corrections(tmp_path):
    write_files(
        tmp_path, {"one": HAM, "enveloped": build_mbox(HAM), "packed.gz": gzip.compress(HAM)}
    )
    write_files(
        tmp_path, {"box": build_mbox(HAM, SPAM), "folder/1": HAM, "t.csv": "text\nhello there\n"}
    )
    names = "one box enveloped folder packed.gz t.csv".split()
    messages = read_sources(ham=[tmp_path / name for name in names])
    is_correction = [message.origin is LabelOrigin.CORRECTION for message in messages]
    assert is_correction == [True, False, False, True, False, True, False]
