"""The systemd units, as the manual gives them."""

import re
import shlex
import subprocess

import pytest

from spamnb.sources.imap.login import PASSWORD_VARIABLE
from tests.delivery.markers import mark_slow_except_first
from tests.dovecot import PASSWORD
from tests.support import ROOT, SPAMNB_EXECUTABLE, find_program, write_files

PAGE = (
    (ROOT / "docs/imap.md")
    .read_text(encoding="utf-8")
    .replace("/usr/local/bin/spamnb", SPAMNB_EXECUTABLE)
)
UNITS = dict(re.findall(r"```ini\n# \S*/(\S+)\n(.*?)```", PAGE, re.DOTALL))


def test_systemd_accepts_the_units(tmp_path):
    write_files(tmp_path, UNITS)
    command = [find_program("systemd-analyze"), "verify", *(tmp_path / name for name in UNITS)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert len(UNITS) == 3 and result.returncode == 0 and "spamnb" not in result.stderr, (
        result.stderr
    )


@pytest.mark.parametrize(
    "unit", mark_slow_except_first("spamnb-watch.service", "spamnb-sweep.service")
)
def test_each_service_moves_spam(swept_account, tmp_path, monkeypatch, unit):
    monkeypatch.delenv(PASSWORD_VARIABLE)
    write_files(tmp_path, {".config/spamnb/password": f"{PASSWORD}\n"})
    line = re.search("ExecStart=(.*)", UNITS[unit])[1].replace("%h", str(tmp_path))
    command = shlex.split(line.replace("imaps://me@imap.example.com", swept_account.url))
    swept_account.deliver_messages("spam", "offer")
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        lines = [process.stdout.readline() for _ in range(2)]
        if "--watch" in command:
            process.terminate()
    assert process.returncode == 0 and lines[1].startswith(b"1 new, moved 1")
    assert swept_account.list_subjects("Junk") == ["offer"]
