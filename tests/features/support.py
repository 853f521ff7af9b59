"""Texts of edge-case characters, and reference implementations of the documented hash and keys."""

import json

from hypothesis import strategies as st

from tests.support import CASES

_FRAGMENTS = [*"abC1 _-!.:\n\r\0\x1eé€Яжаİ图书ก่😀\u0301\u200b™ｆ", "http://", "x.example.com"]
TEXTS = st.lists(st.sampled_from(_FRAGMENTS), max_size=30).map("".join)


def read_case_texts(name):
    lines = (CASES / "exports" / f"{name}.jsonl").read_bytes().splitlines()
    return [json.loads(line)["text"] for line in lines]


def compute_reference_hash(token):
    value = 0
    for byte in token.encode():
        value = (value + byte) * 0xD1342543DE82EF95 % 2**64
    return value


def compute_reference_key(token):
    return compute_reference_hash(token) >> 24
