"""Parse, tokenize and train on each file in tests/cases, with LF and with CRLF line endings."""

import json

import pytest

from spamnb import SpamFilter, read_sources
from spamnb.features.feature_set import FeatureSet
from spamnb.mail.message import parse_message
from tests.support import CASES

# Opaque S/MIME and winmail.dat are not parsed. The tests of the sources cover compressed Maildirs.
EXCLUDED_CASES = ("smime_opaque.eml", "winmail_body.eml", "dovecot_compressed.tar")
EXPECTED = {
    directory + name: expected
    for directory in ("", "today/")
    for name, expected in json.loads((CASES / directory / "expected.json").read_bytes()).items()
    if name not in EXCLUDED_CASES
}


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("name", EXPECTED)
def test_case_gives_expected_text_and_tokens(name, newline, tmp_path):
    expected, raw = EXPECTED[name], (CASES / name).read_bytes()
    file = tmp_path / (CASES / name).name
    is_binary = file.suffix == ".tar"
    file.write_bytes(raw if is_binary else raw.replace(b"\r\n", b"\n").replace(b"\n", newline))
    items = list(read_sources(file))
    messages = [parse_message(item.data) for item in items]
    text = " ".join(message.text for message in messages).lower()
    tokens = [
        t
        for token_list in FeatureSet().tokenize([i.data for i in items]).to_lists()
        for t in token_list
    ]

    assert len(items) == expected["messages"]
    assert [word for word in expected["present"] if word not in text] == []
    assert [word for word in expected["absent"] if word.lower() in text] == []
    assert all(word in messages[0].subject.lower() for word in expected["subject_present"])
    assert [item.label for item in items] == expected.get("labels", [None] * len(items))
    assert {*expected.get("whole_tokens", []), *expected.get("tokens_present", [])} <= set(tokens)
    for word in expected.get("never_features", []):
        assert not any(word.strip("$").split("_")[0] in token for token in tokens)
    for filename in expected.get("filenames", []):
        assert {f"file:{word}" for word in filename.lower().split(".")} <= set(tokens)

    spam_filter = SpamFilter()
    assert spam_filter.learn(items, "spam") == {"learned": len(items)}
    if duplicate_name := expected.get("same_message_as"):
        assert spam_filter.learn(CASES / duplicate_name, "ham") == {"moved": 1}
