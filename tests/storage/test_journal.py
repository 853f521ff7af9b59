"""A journal or log that a crash left is applied only to the file that it belongs to."""

import fcntl
import os
import shutil
import sqlite3

import pytest

from spamnb import SpamFilter
from tests.storage.support import learn_until_killed, read_model_state
from tests.support import HAM, ROOT, SPAM, run_failing, run_process


def create_write_ahead_log(model, directory, statement):
    """Put `model` in the state in which 0.1 crashed after it committed `statement` to its log."""
    connection = sqlite3.connect(old := shutil.copy(model, directory / "old"))
    connection.execute("PRAGMA journal_mode = WAL")
    with connection:
        connection.execute(statement)
    for suffix in ("", "-wal", "-shm"):
        shutil.copy(f"{old}{suffix}", f"{model}{suffix}")
    connection.close()


def test_crash_in_the_first_update_leaves_no_model(tmp_path):
    learn_until_killed(path := tmp_path / "m.db", 1, 20_000)
    assert path.stat().st_size and "no model yet" in run_failing("info", "--model", path)
    assert SpamFilter(path).learn(HAM, "ham") == {"learned": 1}


def restore_file(backup, model):
    SpamFilter(model).restore(backup)


@pytest.mark.parametrize("replace_file", [os.replace, shutil.copyfile, restore_file])
@pytest.mark.parametrize("suffix", ["journal", "wal"])
def test_stale_journal_or_log_is_not_applied_to_a_replacement_model(
    model, tmp_path, suffix, replace_file
):
    """The replacement is a copy of the old model with one more message."""
    new = shutil.copy(model, tmp_path / "new")
    SpamFilter(new).learn(HAM, "ham")
    expected = read_model_state(new)
    if suffix == "journal":
        learn_until_killed(model, 20, model.stat().st_size + 50_000)
    else:
        create_write_ahead_log(model, tmp_path, "DELETE FROM messages")
    assert os.path.getsize(f"{model}-{suffix}")
    replace_file(new, model)
    assert read_model_state(model) == expected
    SpamFilter(model).learn(SPAM, "spam")
    assert read_model_state(model)[:2] == ({"ham": 21, "spam": 21}, "ok")
    assert list(tmp_path.glob("model.db*")) == [model]


@pytest.mark.parametrize("suffix", ["journal", "wal"])
def test_recovery_takes_no_fcntl_lock(model, tmp_path, suffix):
    """On macOS and BSD, our `flock` blocks SQLite's locks as this `lockf` does on Linux."""
    if suffix == "journal":
        learn_until_killed(model, 20, model.stat().st_size + 50_000)
    else:
        create_write_ahead_log(model, tmp_path, "UPDATE messages SET source = 'in the log'")
    with model.open("rb+") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        run_process("train", "--model", model, "--ham", "-", input=HAM)
    assert read_model_state(model)[:2] == ({"ham": 21, "spam": 20}, "ok")
    assert list(tmp_path.glob("model.db*")) == [model]


def test_backup_includes_the_write_ahead_log(tmp_path):
    model = shutil.copy(ROOT / "tests/fixtures/format1/default.db", tmp_path / "model.db")
    create_write_ahead_log(model, tmp_path, "UPDATE messages SET source = 'in the log'")
    SpamFilter(model).backup(backup := tmp_path / "backup.db")
    assert run_process("export", "--model", backup).stdout.count(b"in the log") == 40
    assert list(tmp_path.glob("backup.db*")) == [backup]
