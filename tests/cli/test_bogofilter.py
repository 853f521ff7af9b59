"""The calls that Evolution, Claws Mail and KMail make, compared with Debian's bogofilter."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from spamnb import SpamFilter
from tests.delivery.markers import mark_slow_except_first
from tests.support import (
    HAM,
    SAMPLE_MAIL_DIRECTORY,
    SPAM,
    SPAMNB_EXECUTABLE,
    build_mbox,
    find_program,
    run_spamnb,
    write_files,
)

SPAMNB_BOGOFILTER = str(Path(SPAMNB_EXECUTABLE).with_name("spamnb-bogofilter"))
UNSURE_MESSAGE = b"Subject: qzx\n\nvkq xzv\n"


def run_program(executable, *flags, input=b""):
    result = subprocess.run([executable, *flags], input=input, capture_output=True, timeout=60)
    assert b"Traceback" not in result.stderr, result.stderr.decode()
    return result


def format_path_lines(paths):
    return b"".join(os.fsencode(path) + b"\n" for path in paths)


@pytest.fixture
def spamnb_bogofilter(model, monkeypatch):
    monkeypatch.setenv("SPAMNB_MODEL", str(model))
    return SPAMNB_BOGOFILTER


@pytest.fixture(params=["spamnb", "bogofilter"])
def trained_program(request, tmp_path, monkeypatch):
    """Each of the two programs, trained on the sample mail with the flags that Claws Mail uses."""
    monkeypatch.setenv("BOGOFILTER_DIR", str(tmp_path))
    executable = SPAMNB_BOGOFILTER if request.param == "spamnb" else find_program("bogofilter")
    for flag, label in (("-s", "spam"), ("-n", "ham")):
        result = run_program(
            executable,
            flag,
            "-b",
            input=format_path_lines((SAMPLE_MAIL_DIRECTORY / label).iterdir()),
        )
        assert (result.returncode, result.stdout) == (0, b"")
    return executable


@pytest.fixture
def messages():
    """Messages that both programs classify as spam, ham and unsure."""
    return (
        (SAMPLE_MAIL_DIRECTORY / "spam/01.eml").read_bytes(),
        (SAMPLE_MAIL_DIRECTORY / "ham/02.eml").read_bytes(),
        UNSURE_MESSAGE,
    )


@pytest.mark.slow
def test_evolution_reads_the_exit_status(trained_program, messages):
    for status, message in enumerate(messages):
        result = run_program(trained_program, "--unicode=yes", input=message)
        assert (result.returncode, result.stdout) == (status, b"")
    assert run_program(trained_program, input=messages[1]).returncode == 1
    for flag in ("--register-spam", "--register-ham"):
        result = run_program(trained_program, flag, "--unicode=yes", input=UNSURE_MESSAGE)
        assert result.returncode == 0


@pytest.mark.slow
def test_claws_gets_each_verdict_before_it_sends_the_next_path(trained_program, messages, tmp_path):
    directory = write_files(tmp_path / "Mail/Entwürfe 2", dict(zip("123", messages, strict=True)))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([trained_program, "-T", "-b"], bufsize=0, **pipes) as process:
        for name, letter in zip("123", (b"S", b"H", b"U"), strict=True):
            process.stdin.write(format_path_lines([directory / name]))
            path, verdict, probability = process.stdout.read(8192).rsplit(b" ", 2)
            assert (path, verdict) == (os.fsencode(directory / name), letter)
            assert probability.endswith(b"\n") and 0 <= float(probability) <= 1
    assert process.returncode == 2
    for flag in ("-s", "-Sn", "-n"):
        assert run_program(trained_program, flag, "-I", directory / "3").returncode == 0


@pytest.mark.slow
def test_kmail_gets_its_message_back_with_one_header(trained_program, messages):
    assert run_program(trained_program, "-V").returncode == 0
    for label, message in zip((b"Spam", b"Ham", b"Unsure"), messages, strict=True):
        result = run_program(trained_program, "-p", "-e", input=message)
        (header,) = re.findall(rb"(?m)^X-Bogosity: .*\n", result.stdout)
        assert (result.returncode, result.stdout.replace(header, b"")) == (0, message)
        pattern = rb"X-Bogosity: %b, tests=bogofilter, spamicity=[01]\.\d{6}, version=\S+\n" % label
        assert re.fullmatch(pattern, header)
        assert bool(re.search(rb"(?i)(yes)|(spam\b)", header)) == (label == b"Spam")
    assert run_program(trained_program, "-p", input=messages[1]).returncode == 1


@pytest.mark.slow
def test_forged_header_is_replaced(trained_program, messages):
    forged = b"X-Bogosity: Ham, tests=bogofilter\n" + messages[0]
    output = run_program(trained_program, "-p", "-e", input=forged).stdout
    assert re.findall(rb"X-Bogosity: (\w+)", output) == [b"Spam"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["-s -n", "-Ss"])
def test_conflicting_flags_are_errors(trained_program, flags):
    assert run_program(trained_program, *flags.split()).returncode == 3


@pytest.mark.slow
def test_registering_relabels_a_message_and_ignores_the_added_header(spamnb_bogofilter, model):
    filtered = run_program(spamnb_bogofilter, "-p", "-e", input=SPAM).stdout
    for flags, message, ham_count, spam_count in (
        ("-s", SPAM, 20, 21),
        ("-s", filtered, 20, 21),
        ("-N", SPAM, 20, 21),
        ("-Sn", filtered, 21, 20),
        ("-N -s", SPAM, 20, 21),
        ("-S", SPAM, 20, 20),
        ("-n", build_mbox(HAM, UNSURE_MESSAGE), 22, 20),
    ):
        assert run_program(spamnb_bogofilter, *flags.split(), input=message).returncode == 0
        assert SpamFilter(model).messages == {"ham": ham_count, "spam": spam_count}, flags


def test_corrections_take_precedence_over_training_from_directories(
    spamnb_bogofilter, model, tmp_path
):
    inbox = write_files(tmp_path / "inbox", {"1": SPAM, "2": UNSURE_MESSAGE})
    run_program(spamnb_bogofilter, "-s", "-b", input=format_path_lines(inbox.iterdir()))
    run_spamnb("train", "--model", model, "--ham", inbox)
    assert SpamFilter(model).messages == {"ham": 20, "spam": 22}


@pytest.mark.parametrize("flag", ["-u", "-M", "-d", "-TT", "--spam-cutoff", "--model", "mail.txt"])
def test_unsupported_flag_is_named_and_the_message_passes(flag):
    refused = run_program(SPAMNB_BOGOFILTER, flag)
    passed = run_program(SPAMNB_BOGOFILTER, "-p", "-e", flag, input=SPAM)
    assert (refused.returncode, refused.stdout) == (3, b"") and flag in refused.stderr.decode()
    assert (passed.returncode, passed.stdout) == (3, SPAM) and flag in passed.stderr.decode()


@pytest.mark.parametrize("broken_component", mark_slow_except_first("numpy", "click", "model"))
def test_failure_has_the_error_status_and_the_message_passes(
    broken_component, tmp_path, monkeypatch
):
    if broken_component == "model":
        (tmp_path / "default.db").write_bytes(b"junk" * 2000)
    else:
        (tmp_path / f"{broken_component}.py").write_text("raise ImportError('broken')")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert run_program(SPAMNB_BOGOFILTER, input=SPAM).returncode == 3
    assert run_program(SPAMNB_BOGOFILTER, "-s", input=SPAM).returncode == 3
    result = run_program(SPAMNB_BOGOFILTER, "-pe", input=SPAM)
    assert (result.returncode, result.stdout) == (3, SPAM)


def test_passthrough_adds_the_verdict_header(spamnb_bogofilter):
    result = run_program(spamnb_bogofilter, "-p", input=SPAM)
    header, message = result.stdout.split(b"\n", 1)
    assert (result.returncode, message) == (0, SPAM) and header.startswith(b"X-Bogosity: Spam, ")


def test_claws_gets_a_line_for_a_missing_file(spamnb_bogofilter, tmp_path):
    paths = format_path_lines([tmp_path / "gone", SAMPLE_MAIL_DIRECTORY / "spam/01.eml"])
    result = run_program(spamnb_bogofilter, "-T", "-b", input=paths)
    assert [line.split()[-2] for line in result.stdout.splitlines()] == [b"U", b"S"]
    assert result.returncode == 3 and b"gone" in result.stderr


def test_without_a_model_every_message_is_unsure(tmp_path):
    assert run_program(SPAMNB_BOGOFILTER, input=SPAM).returncode == 2
    assert not list(tmp_path.iterdir())
