"""The server, through the real spamc."""

import re
import subprocess

import pytest

from spamnb import SpamFilter
from tests.support import HAM, SPAM, find_program, run_spamnb


@pytest.fixture
def run_spamc(model, start_server):
    command = [find_program("spamc"), "-x", "-U", start_server(model, "--allow-tell").address]

    def run_with_options(options, message):
        result = subprocess.run(command + options.split(), input=message, capture_output=True)
        return result.returncode, result.stdout

    return run_with_options


@pytest.mark.parametrize(("message", "is_spam"), [(SPAM, True), (HAM, False)])
def test_each_spamc_mode(run_spamc, model, message, is_spam):
    filtered = run_spamnb("filter", "--model", model, input=message).stdout
    for options in ("", "--headers", "-u someone"):
        assert run_spamc(options, message) == (0, filtered)
    assert run_spamc("-E", message) == (is_spam, filtered)
    status, score = run_spamc("-c", message)
    assert status == is_spam and re.fullmatch(rb"-?\d+\.\d/5\.0\n", score)
    assert run_spamc("-y", message) == (0, b"SPAMNB_SPAM" if is_spam else b"SPAMNB_HAM")
    assert run_spamc("-R", message)[1].startswith(score + b"spamnb: ")
    assert (b"probability" in run_spamc("-r", message)[1]) == is_spam
    assert run_spamc("-K", b"") == (0, b"SPAMD/1.5 0\n")
    smtp = b"MAIL FROM:<a@example.com>\nRCPT TO:<b@example.com>\nDATA\n%b.\nQUIT\n"
    assert run_spamc("-B", smtp % message) == (0, smtp % filtered)


@pytest.mark.slow
def test_spamc_ping_fails_on_an_unreadable_model(run_spamc, model):
    model.write_bytes(b"junk" * 2000)
    assert run_spamc("-K", b"")[0] != 0


@pytest.mark.slow
def test_spamc_updates_the_model(run_spamc, model):
    for options, expected_output, ham_count, spam_count in (
        ("-L spam", b"successfully", 20, 21),
        ("-L spam", b"already", 20, 21),
        ("-L ham", b"successfully", 21, 20),
        ("-L forget", b"successfully", 20, 20),
    ):
        assert expected_output in run_spamc(options, SPAM)[1]
        assert SpamFilter(model).messages == {"ham": ham_count, "spam": spam_count}
    run_spamc("-C report", SPAM)
    assert SpamFilter(model).messages["spam"] == 21
