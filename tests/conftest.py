import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from spamnb import SpamFilter
from tests.support import ROOT, SAMPLE_MAIL_DIRECTORY, skip_unavailable

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def isolate_default_model(tmp_path, monkeypatch):
    monkeypatch.setenv("SPAMNB_MODEL", str(tmp_path / "default.db"))


@pytest.fixture(scope="session")
def corpora(request):
    """The public corpora, unpacked once into pytest's cache directory."""
    if unpacked_directory := os.environ.get("SPAMNB_CORPORA"):
        return Path(unpacked_directory)
    script = ROOT.parent / "shared/corpora/unpack.py"
    if not script.exists():
        skip_unavailable("the public corpora")
    directory = request.config.cache.mkdir("corpora")
    with FileLock(directory / "lock"):
        if not (directory / "complete").exists():
            subprocess.run([sys.executable, script, directory / "files"], check=True)
            (directory / "complete").touch()
    return directory / "files"


@pytest.fixture
def model(tmp_path):
    """A model of the sample mail."""
    SpamFilter(tmp_path / "model.db").train(SAMPLE_MAIL_DIRECTORY)
    return tmp_path / "model.db"
