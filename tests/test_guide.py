"""The shell commands of docs/text-classification.md. test_docs.py runs its Python examples."""

import doctest
import os
import re
import subprocess
from pathlib import Path

from tests.support import ROOT, SPAMNB_EXECUTABLE

GUIDE = (ROOT / "docs/text-classification.md").read_text(encoding="utf-8")


def join_code_blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL))


def test_shell_commands_write_documented_predictions(tmp_path):
    (tmp_path / "corpora").symlink_to(ROOT / "corpora")
    environment = os.environ | {
        "PATH": f"{Path(SPAMNB_EXECUTABLE).parent}{os.pathsep}{os.environ['PATH']}"
    }
    script = join_code_blocks("sh")
    output = subprocess.check_output(
        ["sh", "-ec", script], cwd=tmp_path, env=environment, text=True
    )
    for line in join_code_blocks("text").splitlines():
        assert line.removesuffix("...") in output
    actual = (tmp_path / "predictions.csv").read_text(encoding="utf-8")
    assert doctest.OutputChecker().check_output(join_code_blocks("csv"), actual, doctest.ELLIPSIS)
