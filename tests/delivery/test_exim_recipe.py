"""The Exim recipe, as the manual gives it, on a real Exim that reads SMTP from standard input."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from spamnb import SpamFilter
from spamnb.mail.verdict_headers import has_own_spam_verdict
from tests.delivery.recipes import read_recipe
from tests.storage.support import NOBODY
from tests.support import HAM, SPAM, find_program

CONFIGURATION = """\
primary_hostname = example.com
exim_user = {user_id}
exim_group = {group_id}
keep_environment =
spool_directory = {directory}
log_file_path = {directory}/%slog
queue_only
acl_smtp_rcpt = accept
acl_smtp_data = check_data
{main_section}
begin acl
check_data:
{data_acl}
accept
"""
FORGED_HEADERS = b"x-spam-flag: YES\nX-Spam-Status: Yes, score=9 verdict=spam probability=1\n"


def receive_message(server, message):
    """Return the header with which Exim queues `message`."""
    with tempfile.TemporaryDirectory() as directory:
        # Started by root, Exim switches to `exim_user`.
        os.chmod(directory, 0o777)
        (path := Path(directory, "exim.conf")).write_text(
            CONFIGURATION.format(
                directory=directory,
                user_id=os.geteuid() or NOBODY,
                group_id=os.getegid() or NOBODY,
                main_section=read_recipe(
                    "exim4.conf, in the main section", {"/run/spamnb/socket": server.address}
                ),
                data_acl=read_recipe("exim4.conf, in the DATA ACL"),
            )
        )
        session = b"HELO a\nMAIL FROM:<>\nRCPT TO:<a@example.com>\nDATA\n%b.\nQUIT\n" % message
        command = [find_program("exim4"), "-C", path, "-bs"]
        subprocess.run(command, input=session.replace(b"\n", b"\r\n"), check=True, timeout=60)
        (spool_file,) = Path(directory).glob("input/*-H")
        # Each field follows its length and a flag, which is an asterisk if it was removed.
        return b"".join(re.findall(rb"(?m)^\d{3}[^*] (.*\n)", spool_file.read_bytes()))


@pytest.mark.slow
def test_exim_replaces_forged_headers_with_our_verdict(model, start_server, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    server = start_server(model, "--socket-mode", 666)
    header = receive_message(server, FORGED_HEADERS + SPAM)
    assert has_own_spam_verdict(header) and header.lower().count(b"x-spam-") == 2
    probability = float(re.search(rb"probability=(.*)", header)[1])
    assert probability == pytest.approx(SpamFilter(model).classify(SPAM).probability, abs=0.02)
    assert b"x-spam-" not in receive_message(server, FORGED_HEADERS + HAM).lower()
    server.process.terminate()
    server.process.wait()
    assert b"x-spam-" not in receive_message(server, FORGED_HEADERS + SPAM).lower()
