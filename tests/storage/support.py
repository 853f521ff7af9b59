"""Helpers that access a model file from other processes, and as another user."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from spamnb import SpamFilter
from spamnb.storage.update import ModelUpdate
from tests.support import ROOT, SPAM, SPAMNB_EXECUTABLE

NOBODY = 65534


def start_spamnb(*arguments, **options):
    no_output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([SPAMNB_EXECUTABLE, *map(str, arguments)], **no_output | options)


def read_model_state(path):
    """Return the class sizes, the integrity status and the score of `SPAM`."""
    info = SpamFilter(path).info()
    return info["messages"], info["integrity"], SpamFilter(path).classify(SPAM).score


def evaluate_as_nobody(path, expression, groups=()):
    """Return the printed `expression`, in which `f` is the filter at `path`, as `NOBODY`."""
    # The modules are imported first, because that user may have no access to them.
    script = (
        "import os, sys, shutil, tempfile, spamnb; f = spamnb.SpamFilter();"
        f"f.train({str(ROOT / 'corpora/email')!r}); f.learn({SPAM!r}, 'ham'); f.classify({SPAM!r});"
        "import spamnb.storage.backup;"
        f"os.setgroups({list(groups)}); os.setgid({NOBODY}); os.setuid({NOBODY});"
        f"f = spamnb.SpamFilter(sys.argv[1]); print({expression})"
    )
    return subprocess.check_output([sys.executable, "-c", script, path], text=True)


def classify_as_nobody(path):
    return float(evaluate_as_nobody(path, f"f.classify({SPAM!r}).score"))


@contextmanager
def create_public_copy(model):
    """Yield a copy of `model` that other users can read, in a directory they cannot write."""
    if os.geteuid():
        pytest.skip("needs root, to act as another user")
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        os.chmod(shutil.copy(model, directory), 0o644)
        yield Path(directory, model.name)


def learn_until_killed(path, message_count, max_file_size):
    """Train in a process that SIGXFSZ kills when it writes beyond `max_file_size` in any file."""
    script = (
        "import resource, signal, spamnb, sys; from tests.support import generate_messages;"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({max_file_size}, {max_file_size}));"
        f"messages = generate_messages({message_count}, words=3000);"
        "spamnb.SpamFilter(sys.argv[1]).learn(messages, 'spam')"
    )
    result = subprocess.run([sys.executable, "-B", "-c", script, path], cwd=ROOT)
    assert result.returncode == -signal.SIGXFSZ


def execute_sql(model, statement):
    """Run `statement` on the file `model`, and return the new contents of the file."""
    connection = sqlite3.connect(model)
    connection.execute(statement)
    connection.commit()
    connection.close()
    return model.read_bytes()


def pause_next_bulk_run(monkeypatch):
    """Return two events. The run sets the first in its working copy, and waits for the second."""
    paused, resume, add_records = threading.Event(), threading.Event(), ModelUpdate.add_records

    def add_records_and_pause(update, *arguments, **options):
        add_records(update, *arguments, **options)
        if not update.is_incremental and not paused.is_set():
            paused.set()
            assert resume.wait(120)

    monkeypatch.setattr(ModelUpdate, "add_records", add_records_and_pause)
    return paused, resume
