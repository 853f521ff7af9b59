"""The compiled and the uncompiled form of the kernels."""

import os
import shutil
import subprocess
import sys

import pytest

from spamnb.kernels import KERNEL_MODULES, has_compiled_kernels
from tests.support import (
    ROOT,
    SAMPLE_MAIL_DIRECTORY,
    run_process,
    run_spamnb,
    skip_unavailable,
    write_files,
)


@pytest.fixture
def run_uncompiled(tmp_path):
    if not has_compiled_kernels():
        skip_unavailable("compiled kernels")
    ignored = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(ROOT / "spamnb", tmp_path / "source/spamnb", ignore=ignored)

    def run(*arguments):
        command = [sys.executable, "-m", "spamnb", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path / "source", capture_output=True, check=True)

    return run


def test_every_module_that_imports_cython_is_a_kernel():
    paths = [
        path for path in ROOT.glob("spamnb/**/*.py") if b"\nimport cython" in path.read_bytes()
    ]
    names = {".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths}
    assert names and names <= set(KERNEL_MODULES)


def test_version_and_bulk_commands_say_which_form_runs(run_uncompiled):
    assert b"(compiled kernels)" in run_spamnb("--version").stdout
    assert b"C compiler" not in run_spamnb("train", SAMPLE_MAIL_DIRECTORY).stderr
    assert b"(uncompiled kernels" in run_uncompiled("--version").stdout
    assert run_uncompiled("classify", SAMPLE_MAIL_DIRECTORY).stderr.count(b"C compiler") == 1
    assert not run_uncompiled("classify", SAMPLE_MAIL_DIRECTORY / "ham/01.eml").stderr


@pytest.mark.slow
def test_both_forms_give_equal_tokens_and_scores_on_the_corpora(run_uncompiled, corpora, tmp_path):
    files = {}
    for name in ("bench/spamassassin", "bench/enron1", "bench/ccert", "bench/sms", "today"):
        for label in ("spam", "ham"):
            paths = sorted((corpora / name / label).iterdir())
            for path in paths[:: len(paths) // 60]:
                files[f"{label}/{len(files)}.eml"] = path.read_bytes()
    source = write_files(tmp_path / "mail", files)
    outputs = []
    for index, run in enumerate((run_process, run_uncompiled)):
        model = "--model", tmp_path / f"{index}.db"
        run("train", source, *model)
        commands = ("inspect", source, "--json"), ("classify", source, "--json", *model)
        outputs.append([run(*command).stdout.splitlines() for command in commands])
    assert len(outputs[0][1]) == len(files)
    assert outputs[0] == outputs[1]


@pytest.mark.slow
def test_kernels_built_with_address_sanitizer_survive_random_input():
    if not (sys.platform == "linux" and shutil.which("gcc")):
        skip_unavailable("gcc")
    command = [sys.executable, ROOT / "scripts/fuzz.py", "--sanitize", "--count", "2000"]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output(command, env=environment, text=True)
    assert output.count("2,000 inputs, compiled") == 3
