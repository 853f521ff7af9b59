import os
import pty
import subprocess

import pytest

from spamnb.cli.main import COMMANDS
from tests.support import (
    SAMPLE_MAIL_DIRECTORY,
    SPAMNB_EXECUTABLE,
    run_failing,
    run_json,
    run_spamnb,
    write_files,
)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_prints_its_usage(command):
    assert f"Usage: spamnb {command}" in run_spamnb(command, "--help").stdout.decode()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["evaluate", "typo"], 1, "typo: no such file or directory"),
        (["train", SAMPLE_MAIL_DIRECTORY, "--spam", "typo"], 1, "typo: no such file or directory"),
        (["evaluate", SAMPLE_MAIL_DIRECTORY / "ham"], 1, "there is no spam"),
        (["evaluate", SAMPLE_MAIL_DIRECTORY, "--holdout", 40], 2, "leaves none of the 40 messages"),
        (["evaluate", SAMPLE_MAIL_DIRECTORY, "--holdout", 1.5], 2, "a count or a fraction"),
        (["evaluate", SAMPLE_MAIL_DIRECTORY, "--folds", 1], 2, "folds must be"),
        (["evaluate", SAMPLE_MAIL_DIRECTORY, "--folds", 3, "--online"], 2, "only one of"),
        (["evaluate", SAMPLE_MAIL_DIRECTORY, "--features", "bag"], 2, "needs set features"),
        (["evaluate", SAMPLE_MAIL_DIRECTORY, "--alpha", -1], 2, "at least 0"),
        (
            ["train", "--spam", SAMPLE_MAIL_DIRECTORY / "spam", SAMPLE_MAIL_DIRECTORY / "ham"],
            2,
            "--spam takes one path",
        ),
        (["train", "--ham=a", "b"], 2, "--ham takes one path"),
        (["train", SAMPLE_MAIL_DIRECTORY, "--alpha", 1, "--alpha", 2], 2, "--alpha is given twice"),
        (["train"], 2, "no source"),
        (["classify", SAMPLE_MAIL_DIRECTORY], 1, "no model yet"),
        (["forget", SAMPLE_MAIL_DIRECTORY], 1, "no model yet"),
        (
            ["classify", SAMPLE_MAIL_DIRECTORY, "--model", SAMPLE_MAIL_DIRECTORY],
            1,
            "not a spamnb model",
        ),
        (
            ["classify", SAMPLE_MAIL_DIRECTORY, "--model", SAMPLE_MAIL_DIRECTORY / "ham/01.eml"],
            1,
            "not a spamnb model",
        ),
        (["import", SAMPLE_MAIL_DIRECTORY / "ham/01.eml"], 1, "not a spamnb export"),
        (["prune", "--max-size", "big"], 2, "units"),
    ],
)
def test_invalid_input_prints_one_error_line_and_creates_no_file(
    tmp_path, monkeypatch, arguments, status, cause
):
    monkeypatch.chdir(tmp_path)
    error = run_failing(*arguments, status=status)
    assert cause in error
    assert os.listdir(tmp_path) == []


def test_os_error_prints_one_error_line_and_creates_no_file(tmp_path):
    error = run_failing("evaluate", SAMPLE_MAIL_DIRECTORY, "--report", "no/r.html", cwd=tmp_path)
    assert "no/r.html: No such file" in error
    assert os.listdir(tmp_path) == []


def test_output_has_no_control_characters(model, tmp_path):
    source = write_files(
        tmp_path / "in", {"a\x1b[2J\udcff": "Subject: \x1b]0;x\x07\n\n\x9b\x1b[31m cash é"}
    )
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for command in (["inspect"], ["classify", "--model", model], ["explain", "--model", model]):
        output = run_spamnb(*command, source, env=ascii_locale).stdout
        assert output.replace(b"\n", b"").decode().isprintable()
    assert run_json("train", "--model", model, "--spam", source)[0]["learned"] == 1


def test_progress_is_printed_to_a_terminal():
    controller, terminal = pty.openpty()
    subprocess.run(
        [SPAMNB_EXECUTABLE, "evaluate", SAMPLE_MAIL_DIRECTORY],
        stdout=subprocess.DEVNULL,
        stderr=terminal,
        check=True,
    )
    output = os.read(controller, 65536)
    assert b"reading" in output and b"testing" in output
