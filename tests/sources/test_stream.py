import tempfile
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb import read_sources
from spamnb.errors import SourceError
from spamnb.sources import stream as stream_module
from spamnb.sources.batch import Batch
from spamnb.sources.stream import DocumentSpool, DocumentStream
from tests.support import HAM, SPAM, build_mbox, generate_messages, write_files

DOCUMENTS = st.one_of(st.binary(max_size=20), st.text(st.characters(), max_size=20))


@pytest.fixture(params=["serial", "threads"])
def executor(request):
    with ThreadPoolExecutor(2) as threads:
        yield threads if request.param == "threads" else None


def build_batch(*documents):
    count = len(documents)
    return Batch([f"name {d}" for d in documents], list(documents), ["ham"] * count, [1] * count)


def read_stream(stream, executor=None):
    """Return the final name and the fields of each message."""
    return [
        (name, *message[1:])
        for names, messages in stream.map_batches(list, executor)
        for name, message in zip(names, messages, strict=True)
    ]


@given(st.lists(st.lists(DOCUMENTS, max_size=4), max_size=5), st.sampled_from([0, 60, 1 << 20]))
def test_spool_returns_each_document_with_its_type(batches, memory_limit):
    batches = [*batches, ["lone surrogate \udcff", b"\xff"]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream_module, "_SPOOL_MEMORY_BYTES", memory_limit)
        spool = DocumentSpool()
    indices = list(map(spool.append, batches))
    documents = [document for batch in batches for document in batch]
    assert list(map(spool.read_batch, indices)) == batches
    assert list(map(spool.read_document, range(len(documents)))) == documents


def test_spool_opens_a_file_only_beyond_its_memory_limit(monkeypatch):
    monkeypatch.setattr(stream_module, "_SPOOL_MEMORY_BYTES", 1000)
    monkeypatch.setattr(tempfile, "TemporaryFile", open_file := Mock(wraps=tempfile.TemporaryFile))
    spool = DocumentSpool()
    spool.append(["a" * 600])
    assert open_file.call_count == 0
    spool.append(["b" * 600])
    assert open_file.call_count == 1


def test_peek_batch_skips_empty_batches_and_consumes_none():
    stream = DocumentStream(iter([build_batch(), build_batch("a"), build_batch("b")]))
    assert stream.peek_batch().documents == stream.peek_batch().documents == ["a"]
    assert [document for _, document, *_ in read_stream(stream)] == ["a", "b"]


def test_empty_stream_has_no_batches():
    stream = DocumentStream([])
    assert len(stream.peek_batch()) == 0
    stream.keep_input()
    assert read_stream(stream) == read_stream(stream) == []


def test_stream_is_consumed_once_without_keep_input():
    stream = DocumentStream([build_batch("a")])
    assert [len(read_stream(stream)), len(read_stream(stream))] == [1, 0]


def test_keep_input_replays_a_generator(executor):
    batches = [build_batch(f"text {n}", b"bytes %d" % n) for n in range(5)]
    stream = DocumentStream(batch for batch in [*batches, build_batch()])
    stream.peek_batch()
    stream.keep_input()
    expected = [tuple(message) for batch in batches for message in batch]
    assert read_stream(stream, executor) == read_stream(stream, executor) == expected


def test_replay_has_the_same_names_and_repeats_no_statistics_or_warnings(tmp_path, executor):
    files = {
        "ham/1": HAM,
        "ham/archive.pst": b"!BDN",
        "spam.mbox": build_mbox(*generate_messages(2500)),
        "table.csv": "text,label\nthanks,ham\nthanks,ham\n",
    }
    expected = list(map(tuple, read_sources(write_files(tmp_path, files)).read_labelled()))
    warnings = []
    sources = read_sources(tmp_path, warn=warnings.append)
    stream = DocumentStream.from_sources(sources, labelled_only=True)
    stream.peek_batch()
    stream.keep_input()
    assert read_stream(stream, executor) == read_stream(stream, executor) == expected
    assert sources.sum_statistics().read == {"ham": 3, "spam": 2500}
    assert len(warnings) == 1


def test_replay_refuses_a_source_that_lost_messages(tmp_path):
    write_files(tmp_path, {"ham/1": HAM, "spam/1": SPAM})
    stream = DocumentStream.from_sources(read_sources(tmp_path), labelled_only=True)
    stream.keep_input()
    read_stream(stream)
    (tmp_path / "spam/1").unlink()
    with pytest.raises(SourceError, match="changed while it was being read"):
        read_stream(stream)
