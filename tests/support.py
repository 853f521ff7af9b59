"""Helpers that tests import."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from spamnb.cli import main

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests/cases"
SAMPLE_MAIL_DIRECTORY = ROOT / "corpora/email"
TABLES = ROOT / "corpora/tables"
SPAMNB_EXECUTABLE = str(Path(sys.executable).with_name("spamnb"))
SPAM = b"Subject: Claim your cash prize now!\n\nClick here now! Free cash, guaranteed. Order now!\n"
HAM = b"Subject: Notes\n\nThanks, I will bring the report to the meeting tomorrow. Let me know.\n"


def skip_unavailable(dependency):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {dependency}")


def find_program(name):
    return shutil.which(name) or skip_unavailable(name)


def run_process(*arguments, status=0, input=b"", **options):
    """Run the installed program in a new process. `options` are those of `subprocess.run`."""
    command = [SPAMNB_EXECUTABLE, *map(str, arguments)]
    result = subprocess.run(command, input=input, capture_output=True, timeout=300, **options)
    assert b"Traceback" not in result.stderr, result.stderr.decode()
    assert result.returncode == status, result.stderr.decode()
    return result


def run_spamnb(*arguments, status=0, input=b"", **options):
    """Run a command in this process, unless it is `filter` or has `subprocess.run` options."""
    if options or arguments[:1] == ("filter",):
        return run_process(*arguments, status=status, input=input, **options)
    with CliRunner().isolation(input) as (stdout, stderr, _):
        exit_status = main.run_cli(list(map(str, arguments)))
        sys.stdout.flush()
        sys.stderr.flush()
        result = subprocess.CompletedProcess(
            arguments, exit_status, stdout.getvalue(), stderr.getvalue()
        )
    assert result.returncode == status, result.stderr.decode()
    return result


def run_json(*arguments, **options):
    return [
        json.loads(line) for line in run_spamnb(*arguments, "--json", **options).stdout.splitlines()
    ]


def run_failing(*arguments, status=1, **options):
    """Run a command that must fail, and return the last line of stderr, which is its error."""
    result = run_spamnb(*arguments, status=status, **options)
    assert not result.stdout
    *statistics_lines, error = result.stderr.decode().splitlines()
    assert all(": read " in line for line in statistics_lines)
    return error


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory


def build_mbox(*messages):
    return b"".join(b"From a@example.com Tue Mar  4 09:15:00 2025\n%b\n" % m for m in messages)


def generate_messages(count, prefix="w", words=60):
    def build_body(number):
        return " ".join(f"{prefix}{number * k % 5003}" for k in range(words))

    return [f"Subject: {prefix} {n}\n\n{build_body(n)}\n".encode() for n in range(1, count + 1)]
