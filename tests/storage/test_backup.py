"""`backup` and `restore` verify what they write, and no failure loses the file they replace."""

import lzma
import os
import random
import resource
import shutil
import signal
import sqlite3
import stat
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from spamnb import SpamFilter, SpamnbError
from spamnb.storage import locks
from tests.storage.support import (
    NOBODY,
    create_public_copy,
    evaluate_as_nobody,
    execute_sql,
    learn_until_killed,
    pause_next_bulk_run,
    read_model_state,
)
from tests.support import HAM, ROOT, SPAM, generate_messages, run_failing, run_spamnb

FIXTURES = ROOT / "tests/fixtures"
CORRUPTIONS = {
    "truncated": lambda model: model.read_bytes()[:40_000],
    "truncated header": lambda model: model.read_bytes()[:10],
    "empty": lambda model: b"",
    "zeros": lambda model: bytes(model.stat().st_size),
    "header": lambda model: random.Random(0).randbytes(4096) + model.read_bytes()[4096:],
    "record": lambda model: execute_sql(model, "UPDATE messages SET features = x'00'"),
    "counts": lambda model: execute_sql(model, "UPDATE counts SET cells = x''"),
    "fit": lambda model: execute_sql(model, "UPDATE state SET value = '' WHERE name != 'summary'"),
}


@pytest.fixture
def backup(model):
    """A backup of `model`, which has since learned one more ham."""
    run_spamnb("backup", path := model.with_name("backup.db"), "--model", model)
    SpamFilter(model).learn(HAM, "ham")
    return path


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def get_permissions(path):
    status = path.stat()
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid


def test_restore_returns_an_open_filter_to_the_state_of_the_backup(model, tmp_path):
    (in_memory := SpamFilter()).restore(model)
    for spam_filter in (SpamFilter(model), in_memory):
        expected = spam_filter.classify(SPAM)
        spam_filter.backup(tmp_path / "backup")
        spam_filter.learn(SPAM, "ham")
        assert spam_filter.classify(SPAM) != expected
        spam_filter.restore(tmp_path / "backup")
        assert spam_filter.classify(SPAM) == expected
    assert sorted(os.listdir(tmp_path)) == ["backup", "model.db"]


def test_backup_is_private_and_restore_keeps_the_permissions(model, backup):
    assert get_permissions(backup)[0] == 0o600
    for path in (model, backup):
        path.chmod(0o664)
        if not os.geteuid():
            os.chown(path, NOBODY, 4242)
    expected = get_permissions(model)
    run_spamnb("backup", backup, "--model", model)
    run_spamnb("restore", backup, "--model", model)
    assert get_permissions(model) == expected
    assert get_permissions(backup) == (0o600, *expected[1:])


def test_group_member_restores_without_changing_the_owner(model, backup):
    with create_public_copy(model) as public_model:
        public_backup = shutil.copy(backup, public_model.parent)
        for path in (public_model, public_backup, public_model.parent):
            os.chown(path, 0, 4242)
            os.chmod(path, 0o770)
        evaluate_as_nobody(public_model, f"f.restore({public_backup!r})", groups=[4242])
        assert get_permissions(public_model) == (0o770, 0, 4242)
        assert read_model_state(public_model) == read_model_state(backup)


@pytest.mark.parametrize("command", ["backup", "restore"])
@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_file_is_never_copied_but_can_be_replaced(model, backup, command, corruption):
    source, target = (model, backup) if command == "backup" else (backup, model)
    original = source.read_bytes()
    source.write_bytes(corrupt_contents := CORRUPTIONS[corruption](source))
    files = read_directory(model.parent)
    assert str(source) in run_failing(command, backup, "--model", model)
    assert read_directory(model.parent) == files
    source.write_bytes(original)
    target.write_bytes(corrupt_contents)
    run_spamnb(command, backup, "--model", model)
    assert read_model_state(target) == read_model_state(source)


def test_restore_creates_a_missing_model(backup, tmp_path):
    run_spamnb("restore", backup, "--model", path := tmp_path / "new/model.db")
    assert read_model_state(path) == read_model_state(backup)


def test_file_that_is_not_a_model_is_never_replaced(model, tmp_path):
    execute_sql(tmp_path / "addresses.db", "CREATE TABLE state (name TEXT)")
    run_spamnb("export", tmp_path / "export.jsonl", "--model", model)
    (tmp_path / "notes").write_text("notes")
    execute_sql(shutil.copy(model, tmp_path / "newer.db"), "PRAGMA user_version = 99")
    files = read_directory(tmp_path)
    for name in files.keys() - {model.name}:
        cause = "upgrade spamnb" if name == "newer.db" else "not a spamnb model"
        assert cause in run_failing("backup", tmp_path / name, "--model", model)
        assert cause in run_failing("restore", model, "--model", tmp_path / name)
    assert read_directory(tmp_path) == files


@pytest.mark.parametrize("command", ["backup", "restore"])
def test_invalid_file_argument_is_reported(model, tmp_path, command):
    (tmp_path / "symbolic").symlink_to(model)
    (tmp_path / "hard").hardlink_to(model)
    files = read_directory(tmp_path)
    for name in (model.name, "symbolic", "hard"):
        assert "same file" in run_failing(command, tmp_path / name, "--model", model, status=2)
    assert "pipe" in run_failing(command, "-", "--model", model, status=2)
    for path in (tmp_path, tmp_path / "missing/backup.db"):
        assert str(path) in run_failing(command, path, "--model", model)
    assert read_directory(tmp_path) == files


@pytest.mark.parametrize("extension", ["db", "jsonl"])
@pytest.mark.parametrize("name", ["default", "gaussian"])
@pytest.mark.parametrize("stored_format", [1, 2])
def test_restore_accepts_released_models_and_exports(model, stored_format, name, extension):
    if stored_format == 1:
        contents = (FIXTURES / f"format1/{name}.{extension}").read_bytes()
    else:
        contents = lzma.decompress(
            (FIXTURES / f"format2/models/{name}.{extension}.xz").read_bytes()
        )
    (path := model.with_name("released")).write_bytes(contents)
    reference = path if extension == "db" else model.with_name("imported")
    if extension == "jsonl":
        run_spamnb("import", path, "--model", reference)
    run_spamnb("restore", path, "--model", model)
    actual, expected = (run_spamnb("export", "--model", p).stdout for p in (model, reference))
    assert actual == expected and path.read_bytes() == contents


def test_truncated_export_is_not_restored(model):
    lines = run_spamnb("export", "--model", model).stdout.splitlines(keepends=True)
    (path := model.with_name("export")).write_bytes(b"".join(lines[:30]))
    files = read_directory(model.parent)
    assert "holds 29 messages" in run_failing("restore", path, "--model", model)
    assert read_directory(model.parent) == files


@pytest.mark.parametrize("command", ["backup", "export"])
def test_restored_user_model_keeps_its_base_and_never_replaces_it(model, tmp_path, command):
    user = SpamFilter(tmp_path / "user.db", base=model)
    user.learn([SPAM, *generate_messages(40)], "ham")
    expected = user.classify(SPAM).score
    run_spamnb(command, tmp_path / "copy", "--model", user.path)
    user.forget(SPAM)
    run_spamnb("restore", tmp_path / "copy", "--model", user.path)
    assert SpamFilter(user.path).classify(SPAM).score == pytest.approx(expected)
    assert "its base" in run_failing("backup", model, "--model", user.path, status=2)
    assert "its base" in run_failing("restore", tmp_path / "copy", "--model", model, status=2)


def test_bulk_run_does_not_undo_a_restore(model, backup, monkeypatch):
    (paused, resume), is_waiting = pause_next_bulk_run(monkeypatch), threading.Event()
    wait_until_unlocked = locks.wait_until_unlocked
    with ThreadPoolExecutor(2) as threads:
        training = threads.submit(SpamFilter(model).learn, generate_messages(100), "spam")
        assert paused.wait(120)
        monkeypatch.setattr(
            locks, "wait_until_unlocked", lambda path: is_waiting.set() or wait_until_unlocked(path)
        )
        restoring = threads.submit(SpamFilter(model).restore, backup)
        assert is_waiting.wait(120)
        resume.set()
    assert (training.result(), restoring.result()) == ({"learned": 100}, None)
    assert read_model_state(model) == read_model_state(backup)


def test_run_that_is_reading_its_input_adds_to_the_restored_model(model, backup):
    def generate_input():
        yield HAM
        yield from generate_messages(100)
        SpamFilter(model).restore(backup)

    SpamFilter(model).learn(SPAM, "spam")
    assert SpamFilter(model).learn(generate_input(), "ham") == {"learned": 101}
    assert read_model_state(model)[:2] == ({"ham": 121, "spam": 20}, "ok")


def kill_at_call(step):
    """Send SIGKILL before the call with index `step` to the operating system or to SQLite."""
    calls = count()

    def count_call(frame, event, function):
        if event != "c_call" or "spamnb" not in frame.f_code.co_filename:
            return
        is_sqlite = isinstance(function.__self__, sqlite3.Connection)
        if (is_sqlite or function.__module__ in ("posix", "fcntl")) and next(calls) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(count_call)


def limit_file_size(step):
    """Fail each write beyond `step` half pages of a file, as on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (step * 8192, step * 8192))


def kill_at_file_size(step):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    limit_file_size(step)


def run_with_fault(operation, inject_fault, step):
    """Run `operation` in a child process, and return whether it succeeded."""
    if not (child := os.fork()):
        status = 2
        try:
            inject_fault(step)
            operation()
            status = 0
        except SpamnbError:
            status = 1
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status != 2, "unexpected exception"
    return status == 0


@pytest.mark.slow
@pytest.mark.parametrize("inject_fault", [kill_at_call, kill_at_file_size, limit_file_size])
@pytest.mark.parametrize("command", ["backup", "restore", "restore in place"])
def test_fault_at_any_point_leaves_the_old_or_the_new_file(
    model, backup, monkeypatch, command, inject_fault
):
    source, target = (model, backup) if command == "backup" else (backup, model)
    if command == "restore":
        # The old model is then whole only with its journal.
        learn_until_killed(model, 20, model.stat().st_size + 50_000)
    elif command == "restore in place":
        monkeypatch.setattr("spamnb.storage.file_database.copy_permissions", lambda *_: False)
    files, old, new = read_directory(model.parent), *map(read_model_state, (target, source))

    def copy_model():
        getattr(SpamFilter(model), command.split()[0])(backup)

    for step in count():
        for name, contents in files.items():
            model.with_name(name).write_bytes(contents)
        if run_with_fault(copy_model, inject_fault, step):
            break
        assert read_model_state(target) in (old, new)
        assert source.read_bytes() == files[source.name]
    assert step > 10 and read_model_state(target) == new
    assert sorted(os.listdir(model.parent)) == [backup.name, model.name]


def test_failed_first_backup_leaves_no_file(model):
    execute_sql(model, "UPDATE counts SET cells = x''")
    run_failing("backup", model.with_name("backup.db"), "--model", model)
    assert os.listdir(model.parent) == [model.name]
