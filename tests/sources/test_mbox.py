import io
import random
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb import read_sources
from spamnb.sources import mbox
from tests.support import HAM, SPAM, build_mbox, write_files

BODY_LINES = [b"From now on\n", b"From me\nNote: x\n", b"\n", b"text\n", b"From \n\n", b"x" * 900]
PATCH = b"From 1f2e3d4c Mon Sep 17 00:00:00 2001\nFrom: a@example.com\nSubject: [PATCH]\n\n+x\n"


def build_message_with_length(body, length_error=0):
    return b"Subject: s\nContent-Length: %d\n\n%b" % (len(body) + length_error, body)


@given(
    st.lists(st.lists(st.sampled_from(BODY_LINES)).map(b"".join), min_size=1, max_size=6),
    st.integers(1, 3000),
    st.sampled_from([b"\n", b"\r\n"]),
)
def test_splits_only_at_envelopes_for_any_chunk_size(bodies, chunk_size, newline):
    messages = [b"Subject: s\n\n" + body for body in bodies]
    data = build_mbox(*messages).replace(b"\n", newline)

    class ShortReadStream(io.BytesIO):
        def read(self, size):
            return super().read(chunk_size)

    actual = [message for _, message in mbox.split_mbox(data[:60], ShortReadStream(data[60:]))]
    assert actual == [(message + b"\n").replace(b"\n", newline) for message in messages]


@pytest.mark.parametrize("is_last", [False, True])
def test_content_length_keeps_a_patch_in_its_message(tmp_path, is_last):
    messages = [HAM, build_message_with_length(b"See below.\n\n" + PATCH * 2), SPAM][: 3 - is_last]
    actual = read_sources(write_files(tmp_path, {"box": build_mbox(*messages)}) / "box")
    assert [message.data for message in actual] == [message + b"\n" for message in messages]


@pytest.mark.parametrize("length_error", [-3, 20, 70, 10**6])
def test_wrong_content_length_is_ignored(tmp_path, length_error):
    path = (
        write_files(
            tmp_path,
            {"box": build_mbox(build_message_with_length(b"Some text\n", length_error), HAM, SPAM)},
        )
        / "box"
    )
    assert len(list(read_sources(path))) == 3


@pytest.mark.parametrize("seed", range(12))
def test_ranges_yield_each_message_once_for_any_boundaries(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(mbox, "_CHUNK_BYTES", rng.choice([7, 500, 5000]))
    monkeypatch.setattr(mbox, "MAX_CONTENT_LENGTH", 20_000)
    monkeypatch.setattr(mbox, "_MAX_HEADER_BYTES", 100)

    def generate_message():
        text = b"From here on\n" + b"x" * rng.randrange(3000) + b"\n"
        variants = [
            HAM + text,
            build_message_with_length(text + PATCH + text + PATCH),
            build_message_with_length(text, 9),
        ]
        return rng.choice(variants[: 1 + 2 * (seed % 2)])

    messages = [generate_message() for _ in range(40)]
    data = build_mbox(*messages)
    envelope_offset = rng.choice([offset for offset, _ in mbox.split_mbox(data, io.BytesIO())][1:])
    boundaries = sorted(
        {1, envelope_offset, envelope_offset + 1, *rng.sample(range(1, len(data)), 30), len(data)}
    )
    ranges = pairwise(boundaries)
    actual = [m for start, end in ranges for m in mbox.split_range(io.BytesIO(data), start, end)]
    assert actual == [message + b"\n" for message in messages[1:]]


def test_range_may_start_in_the_header_that_declares_the_length():
    messages = [HAM, build_message_with_length(b"See below.\n\n" + PATCH), SPAM]
    data = build_mbox(*messages)
    start = data.index(b"Content-Length")
    assert list(mbox.split_range(io.BytesIO(data), start, len(data))) == [SPAM + b"\n"]
