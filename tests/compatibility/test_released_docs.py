"""The examples in the manual of spamnb 0.2 still run."""

import doctest
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from spamnb import SpamFilter
from tests.support import (
    HAM,
    ROOT,
    SAMPLE_MAIL_DIRECTORY,
    SPAM,
    SPAMNB_EXECUTABLE,
    TABLES,
    run_spamnb,
)

pytestmark = pytest.mark.slow

RELEASE_COMMIT = "35fec7a"
# Each page, with its number of doctest examples or of runnable shell commands.
DOCTEST_COUNTS = {
    "README.md": 6,
    "docs/evaluation.md": 9,
    "docs/library.md": 17,
    "docs/model.md": 2,
    "docs/naive-bayes.md": 15,
    "docs/text-classification.md": 17,
    "docs/tokens.md": 13,
}
COMMAND_COUNTS = {
    "README.md": 4,
    "docs/commands.md": 19,
    "docs/evaluation.md": 8,
    "docs/mail-setup.md": 6,
    "docs/naive-bayes.md": 1,
    "docs/running.md": 4,
    "docs/text-classification.md": 7,
}
# Pages whose commands need an IMAP account or a mail server.
SERVER_PAGES = ("docs/dovecot.md", "docs/imap.md", "docs/mail-server.md", "docs/running.md")
RUNNABLE_COMMAND = re.compile(r"(spamnb|printf|echo|eval|python scripts/textbook\.py) (?!.*://)")


def read_released_page(path):
    """Return a page of the release, or skip: a shallow clone lacks the commit, even in CI."""
    command = ["git", "-C", ROOT, "show", f"{RELEASE_COMMIT}:{path}"]
    try:
        return subprocess.run(command, capture_output=True, check=True).stdout.decode()
    except (FileNotFoundError, subprocess.CalledProcessError):
        pytest.skip(f"needs git and commit {RELEASE_COMMIT}")


def extract_commands(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    return list(filter(RUNNABLE_COMMAND.match, blocks.replace("\\\n", "").splitlines()))


def write_mbox(path, *messages):
    path.parent.mkdir(parents=True, exist_ok=True)
    envelope = b"From a@example.com Tue Mar  4 09:15:00 2025\n"
    path.write_bytes(b"".join(envelope + message + b"\n" for message in messages))


def write_maildir(path):
    for label, directory in (("ham", path), ("spam", path / ".Junk")):
        shutil.copytree(SAMPLE_MAIL_DIRECTORY / label, directory / "cur")
        (directory / "new").mkdir()
        (directory / "tmp").mkdir()


@pytest.fixture
def example_directory(tmp_path):
    """A working directory with sample data under every path that the examples name."""
    for name in ("corpora", "scripts"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name in ("mail", "email", "old"):
        shutil.copytree(SAMPLE_MAIL_DIRECTORY, tmp_path / name)
    shutil.copytree(SAMPLE_MAIL_DIRECTORY / "ham", tmp_path / "home/mail/archive")
    shutil.copytree(SAMPLE_MAIL_DIRECTORY / "spam", tmp_path / "home/mail/caught")
    for name in ("topics.csv", "tickets.csv", "new.csv"):
        shutil.copy(TABLES / "tickets.csv", tmp_path / name)
    for name in ("laptop.db", "desktop.db"):
        SpamFilter(tmp_path / name).train(SAMPLE_MAIL_DIRECTORY)
    for name in ("home/Maildir", "var/vmail/reader/Maildir"):
        write_maildir(tmp_path / name)
    (tmp_path / "var/lib/spamnb").mkdir(parents=True)
    (tmp_path / "message.eml").write_bytes(SPAM)
    thunderbird = "home/.thunderbird/profile/ImapMail/account"
    for name in ("archive.mbox", "new/ham/messages.mbox", f"{thunderbird}/INBOX"):
        write_mbox(tmp_path / name, HAM)
    for name in ("junk.mbox", "new/spam/messages.mbox", f"{thunderbird}/Junk"):
        write_mbox(tmp_path / name, SPAM)
    takeout = tmp_path / "takeout.mbox"
    write_mbox(takeout, b"X-Gmail-Labels: Inbox\n" + HAM, b"X-Gmail-Labels: Spam\n" + SPAM)
    with zipfile.ZipFile(tmp_path / "takeout.zip", "w") as archive:
        archive.write(takeout, "Takeout/Mail/All mail Including Spam and Trash.mbox")
    return tmp_path


@pytest.mark.parametrize(("path", "expected_count"), DOCTEST_COUNTS.items())
def test_doctests_pass(path, expected_count, tmp_path, monkeypatch):
    text = read_released_page(path).replace("```", "")
    (tmp_path / "corpora").symlink_to(ROOT / "corpora")
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(text, {}, path, path, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert (results.failed, results.attempted) == (0, expected_count)


@pytest.mark.parametrize(("path", "expected_count"), COMMAND_COUNTS.items())
def test_shell_commands_succeed(path, expected_count, example_directory):
    commands = extract_commands(read_released_page(path))
    assert len(commands) == expected_count
    default_model = example_directory / "default.db"
    environment = os.environ | {
        "HOME": str(example_directory / "home"),
        "PATH": f"{Path(SPAMNB_EXECUTABLE).parent}{os.pathsep}{os.environ['PATH']}",
        "SPAMNB_MODEL": str(default_model),
    }
    for command in commands:
        # A block lists alternatives, so each command gets a default model that suits it.
        default_model.unlink(missing_ok=True)
        if not command.startswith("spamnb train"):
            shutil.copy(example_directory / "laptop.db", default_model)
        result = subprocess.run(
            ["bash", "-ec", command.replace(" /var/", " var/")],
            cwd=example_directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=300,
        )
        assert result.returncode == 0, f"{command}\n{result.stderr.decode()}"


@pytest.mark.parametrize("path", SERVER_PAGES)
def test_options_of_commands_that_need_a_server_exist(path):
    page = read_released_page(path).replace("\\\n", "")
    examples = re.findall(r"\bspamnb (sweep|serve|train|evaluate|export|prune) ([^`\n]*)", page)
    assert examples
    for command, arguments in examples:
        help_text = run_spamnb(command, "--help").stdout.decode()
        assert set(re.findall(r"--[a-z-]+", arguments)) <= set(re.findall(r"--[a-z-]+", help_text))
