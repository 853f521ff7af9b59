import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb import SpamFilter
from spamnb.delivery.verdicts import add_spam_headers, compute_spamd_score
from spamnb.mail.identity import compute_identity
from spamnb.mail.message import parse_message
from spamnb.model.verdict import Cutoffs
from tests.delivery.headers import strip_spam_headers
from tests.support import SPAM, run_json, run_spamnb


@pytest.mark.parametrize(
    "raw", [b"", b"bare text", b" indented\ntext", b"\nbody", b"Note: x\ny", SPAM]
)
def test_adding_headers_is_idempotent_and_keeps_text_and_identity(raw):
    filtered = add_spam_headers(raw, Cutoffs().make_verdict(9), Cutoffs())
    assert strip_spam_headers(filtered) == raw
    assert add_spam_headers(filtered, Cutoffs().make_verdict(9), Cutoffs()) == filtered
    assert compute_identity(parse_message(filtered)) == compute_identity(parse_message(raw))


@given(st.floats(-1e6, 1e6) | st.floats(2.1, 2.3), st.sampled_from([0.3, 0.5, 0.9, 0.999]))
def test_spamd_score_agrees_with_the_label(score, cutoff):
    verdict = Cutoffs(cutoff).make_verdict(score)
    spamd_score = compute_spamd_score(verdict, Cutoffs(cutoff))
    assert (float(f"{spamd_score:.1f}") >= 5) == (verdict.label == "spam")


@pytest.mark.slow
@pytest.mark.parametrize(
    "corpus_name",
    ["spamassassin", "enron", "ccert", "mlia", "bench/sms", "mime/mail-parser", "mime/MimeKit"],
)
def test_corpus_messages_pass_intact_and_all_interfaces_agree(
    corpora, model, start_server, corpus_name
):
    files = [file for file in sorted((corpora / corpus_name).rglob("*")) if file.is_file()]
    files = [file for file in files if file.suffix != ".json" and file.stat().st_size]
    records = run_json("classify", "--model", model, corpora / corpus_name)
    scores = {record["source"]: record["score"] for record in records}
    server, spam_filter, compared_count = start_server(model), SpamFilter(model), 0
    for index, verdict in enumerate(spam_filter.classify_many(files)):
        raw = files[index].read_bytes()
        output = add_spam_headers(raw, verdict, spam_filter.cutoffs)
        # A single indented line without a newline unavoidably continues the added header.
        is_one_line = b"\n" not in raw and output.endswith(b"\n" + raw)
        assert is_one_line or strip_spam_headers(output) == strip_spam_headers(raw), verdict.source
        if index % (len(files) // 100 + 1) == 0:
            reply = server.send_request(b"PROCESS", raw)
            assert reply.partition(b"\r\n\r\n")[2] == output, verdict.source
        # Mailboxes and images among the files are not single messages to `classify`.
        if verdict.source in scores:
            assert scores[verdict.source] == verdict.score, verdict.source
            compared_count += 1
        if index in (0, len(files) // 2):
            assert run_spamnb("filter", "--model", model, input=raw).stdout == output
    assert compared_count == len(files) or corpus_name.startswith("mime")
