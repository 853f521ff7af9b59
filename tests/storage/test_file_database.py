"""The model file survives kills and a full disk, and keeps its permissions."""

import os
import random
import resource
import shutil
import signal
import stat
import subprocess
import time

import pytest

from spamnb import SpamFilter
from tests.storage.support import (
    NOBODY,
    classify_as_nobody,
    create_public_copy,
    evaluate_as_nobody,
    execute_sql,
    learn_until_killed,
    read_model_state,
    start_spamnb,
)
from tests.support import (
    HAM,
    SAMPLE_MAIL_DIRECTORY,
    SPAM,
    build_mbox,
    generate_messages,
    run_failing,
    run_spamnb,
    write_files,
)


@pytest.fixture
def public_model(model):
    with create_public_copy(model) as path:
        yield path


@pytest.fixture
def large_source(tmp_path):
    return write_files(
        tmp_path / "in", {"spam.mbox": build_mbox(*generate_messages(3000, words=150))}
    )


def start_blocked_trainer(path):
    """Start `train`, which reads several megabytes and then blocks on standard input."""
    trainer = start_spamnb("train", "--model", path, "--spam", "-", "-j1", stdin=subprocess.PIPE)
    trainer.stdin.write(build_mbox(*generate_messages(1500, words=800)))
    trainer.stdin.flush()
    return trainer


@pytest.mark.slow
def test_sigkill_leaves_either_the_old_or_the_new_model(model, large_source, tmp_path):
    old_state, original = read_model_state(model), model.read_bytes()
    start_time = time.monotonic()
    run_spamnb("train", "--model", model, large_source)
    duration, new_state = time.monotonic() - start_time, read_model_state(model)
    for attempt in range(8):
        path = write_files(tmp_path, {f"{attempt}.db": original}) / f"{attempt}.db"
        trainer = start_spamnb("train", "--model", path, large_source)
        time.sleep(duration * random.Random(attempt).uniform(0.3, 1.05))
        trainer.kill()
        trainer.wait()
        assert read_model_state(path) in (old_state, new_state)
        run_spamnb("train", "--model", path, large_source)
        assert read_model_state(path) == new_state
        assert [file.name for file in tmp_path.glob(f"{attempt}.db*")] == [path.name]


@pytest.mark.slow
def test_read_only_user_classifies_before_during_and_after_a_crashed_write(public_model):
    expected = SpamFilter(public_model).classify(SPAM).score
    assert classify_as_nobody(public_model) == expected
    with start_blocked_trainer(public_model) as trainer:
        assert classify_as_nobody(public_model) == expected
        trainer.kill()
    original = public_model.read_bytes()
    learn_until_killed(public_model, 20, len(original) + 50_000)
    files = {file: file.read_bytes() for file in public_model.parent.iterdir()}
    assert len(files) == 2 and files[public_model][: len(original)] != original
    assert classify_as_nobody(public_model) == expected
    assert SpamFilter(public_model).classify(SPAM).score == expected
    assert {file: file.read_bytes() for file in public_model.parent.iterdir()} == files
    assert SpamFilter(public_model).learn(HAM, "ham") == {"learned": 1}
    assert read_model_state(public_model)[:2] == ({"ham": 21, "spam": 20}, "ok")


def test_group_member_can_train_without_changing_the_owner(public_model):
    for path, mode in ((public_model, 0o660), (public_model.parent, 0o770)):
        os.chown(path, 0, 4242)
        path.chmod(mode)
    texts = "[f'Subject: a\\n\\nword{n}' for n in range(99)]"
    assert "99" in evaluate_as_nobody(public_model, f"f.learn({texts}, 'ham')", groups=[4242])
    assert public_model.stat()[4:6] == (0, 4242)
    assert read_model_state(public_model)[:2] == ({"ham": 119, "spam": 20}, "ok")


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_interrupted_first_run_leaves_no_model(tmp_path, signal_number):
    path = tmp_path / "m.db"
    with start_blocked_trainer(path) as trainer:
        assert b"verdict=unsure" in run_spamnb("filter", "--model", path, input=SPAM).stdout
        trainer.send_signal(signal_number)
        assert trainer.wait() == (130 if signal_number == signal.SIGINT else -signal.SIGKILL)
    assert "no model yet" in run_failing("info", "--model", path)
    run_spamnb("train", "--model", path, SAMPLE_MAIL_DIRECTORY)
    assert read_model_state(path)[:2] == ({"ham": 20, "spam": 20}, "ok")


@pytest.mark.parametrize(
    "max_file_size",
    [20_000, *(pytest.param(size, marks=pytest.mark.slow) for size in (1_000_000, 2_500_000))],
)
def test_full_disk_leaves_the_model_unchanged(model, large_source, max_file_size):
    old_state = read_model_state(model)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))

    assert str(model) in run_failing(
        "train", "--model", model, large_source, preexec_fn=limit_file_size
    )
    assert read_model_state(model) == old_state
    run_spamnb("train", "--model", model, "--ham", "-", input=HAM)
    assert read_model_state(model)[:2] == ({"ham": 21, "spam": 20}, "ok")


@pytest.mark.parametrize(
    ("corrupt_file", "cause"),
    [
        (lambda model: model.read_bytes()[:20480], "truncated"),
        (lambda model: model.read_bytes()[:-100], "truncated"),
        (lambda model: model.read_bytes()[:1], "not a spamnb model"),
        (lambda model: SPAM * 100, "not a spamnb model"),
        (lambda model: execute_sql(model, "PRAGMA application_id = 0"), "not a spamnb model"),
        (lambda model: execute_sql(model, "PRAGMA user_version = 4"), "upgrade spamnb"),
        (lambda model: execute_sql(model, "UPDATE state SET value = '?'"), "corrupt"),
        (lambda model: model.read_bytes().replace(b"TABLE names", b"\xffABLE names"), "corrupt"),
    ],
)
def test_invalid_model_file_is_reported_and_not_overwritten(model, corrupt_file, cause):
    model.write_bytes(content := corrupt_file(model))
    for command in ("train", "classify"):
        assert cause in run_failing(command, "--model", model, SAMPLE_MAIL_DIRECTORY)
    assert model.read_bytes() == content
    assert os.listdir(model.parent) == [model.name]


def test_new_model_is_private_and_writes_keep_owner_and_mode(model):
    assert stat.S_IMODE(model.stat().st_mode) == 0o600
    model.chmod(0o640)
    if not os.geteuid():
        os.chown(model, NOBODY, NOBODY)
    original_stat = model.stat()
    run_spamnb("train", "--model", model, "--ham", "-", input=HAM)
    run_spamnb("train", "--model", model, SAMPLE_MAIL_DIRECTORY)
    run_spamnb("prune", "--model", model, "--older-than", "1y")
    assert (model.stat()[0], model.stat()[4:6]) == (original_stat[0], original_stat[4:6])


def test_read_only_commands_create_no_file(model):
    for path, status in ((model, 0), (model.parent / "typo/m.db", 1)):
        for command in (
            ["classify", SAMPLE_MAIL_DIRECTORY],
            ["explain", SAMPLE_MAIL_DIRECTORY],
            ["info"],
            ["export"],
            ["audit"],
        ):
            run_spamnb(*command, "--model", path, status=status)
    assert os.listdir(model.parent) == [model.name]


def test_model_inside_the_source_directory_is_not_read_as_a_source(tmp_path):
    mail_directory = shutil.copytree(SAMPLE_MAIL_DIRECTORY, tmp_path / "mail")
    for outcome in (b"40 learned", b"40 already known"):
        result = run_spamnb("train", mail_directory, "--model", mail_directory / "ham/model.db")
        assert result.stdout.startswith(outcome) and b"model.db" not in result.stderr
    assert read_model_state(mail_directory / "ham/model.db")[:2] == ({"ham": 20, "spam": 20}, "ok")
