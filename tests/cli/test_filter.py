"""`spamnb filter`."""

import re

import pytest

from tests.delivery.headers import strip_spam_headers
from tests.support import CASES, HAM, SPAM, run_spamnb


def test_spam_is_flagged_and_ham_is_not(model):
    flag, status, rest = run_spamnb("filter", "--model", model, input=SPAM).stdout.split(b"\n", 2)
    assert (flag, rest) == (b"X-Spam-Flag: YES", SPAM)
    assert re.match(rb"X-Spam-Status: Yes, score=\d+\.\d required=5\.0 ", status)
    status, rest = run_spamnb("filter", "--model", model, input=HAM).stdout.split(b"\n", 1)
    assert status.startswith(b"X-Spam-Status: No, score=") and b"yes" not in status.lower()
    assert rest == HAM


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_forged_headers_are_removed_and_other_bytes_are_kept(model, newline):
    envelope = b"From a@example.com Tue Mar  4 09:15:00 2025\n"
    raw = envelope + (CASES / "forged_filter_headers.eml").read_bytes().replace(b"\r\n", b"\n")
    raw = raw.replace(b"\n", newline)
    output = run_spamnb("filter", "--model", model, input=raw).stdout
    assert output.startswith(envelope.replace(b"\n", newline) + b"X-Spam-")
    assert strip_spam_headers(output) == strip_spam_headers(raw)
    assert b"TRUSTEDMARKER" not in output and b"flag: no" not in output.lower()
    assert output.count(b"\n") == output.count(newline)


@pytest.mark.slow
def test_message_over_the_size_limit_passes_unchanged(model):
    raw = SPAM + b"\xff\0 cash!\n" * 8_000_000
    assert run_spamnb("filter", "--model", model, input=raw).stdout.endswith(raw)


def test_without_a_model_mail_passes_as_unsure():
    result = run_spamnb("filter", input=SPAM)
    assert b"No, score=" in result.stdout and b"verdict=unsure" in result.stdout
    assert result.stdout.endswith(SPAM) and b"no model yet" in result.stderr


@pytest.mark.parametrize(
    "options", [["--model", CASES / "homoglyphs.eml"], ["--typo"], ["--spam-cutoff", "7"]]
)
def test_failure_outputs_the_original_message(options):
    result = run_spamnb("filter", *options, input=SPAM, status=75)
    assert result.stdout == SPAM and result.stderr.count(b"\n") == 1


def test_broken_installation_outputs_the_original_message(tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError('broken')")
    assert run_spamnb("filter", input=SPAM, status=75, env={"PYTHONPATH": tmp_path}).stdout == SPAM
