import shutil
import subprocess
import sys

import pytest

from scripts.speed.timing import Measurement, Row, run_interleaved
from tests.support import ROOT, SAMPLE_MAIL_DIRECTORY


def test_interleaving_reverses_the_order_in_every_second_round():
    ticks = iter(range(6))
    assert run_interleaved([ticks.__next__, ticks.__next__], 3) == [[0, 3, 4], [1, 2, 5]]


def test_a_row_has_its_ratios_to_the_peer_and_to_the_baseline():
    row = Row("work", [Measurement(3, 40), Measurement(2, 50)], peer=Measurement(6))
    assert row.format_cells() == [
        *("work", "3.00 s", "6.00 s", "2.00x as fast", "40 MB"),
        *("2.00 s", "50 MB", "1.50"),
    ]


@pytest.mark.slow
def test_the_baseline_is_timed_on_command_library_and_server_rows(tmp_path):
    for name in ("bench/sms", "spamassassin"):
        shutil.copytree(SAMPLE_MAIL_DIRECTORY, tmp_path / name)
    command = [sys.executable, ROOT / "scripts/benchmark.py", tmp_path, "--runs=1", "--rows=1000"]
    options = ["--no-peers", "--baseline", sys.executable, "--only=table", "--only=short"]
    output = subprocess.check_output([*command, *options, "--only=load"], text=True)
    _, *rows = [line.split("|")[1:-1] for line in output.splitlines() if line.startswith("| ")]
    assert len(rows) == 4
    assert all(not row[2].strip() and float(row[-1]) > 0 for row in rows)
    assert " of 4 rows cost over 10% more than the baseline" in output
