"""A write deletes what a crashed run left beside the model, but no file of the user's."""

import os
import shutil

import pytest

from spamnb import SpamFilter
from spamnb.fileio import WORKING_COPY_SUFFIX
from tests.storage.support import learn_until_killed, read_model_state
from tests.support import HAM, SAMPLE_MAIL_DIRECTORY, run_failing, run_spamnb

parametrize_user_files = pytest.mark.parametrize(
    "create_file",
    [
        lambda model, path: path.write_text("notes"),
        lambda model, path: shutil.copy(model, path),
        lambda model, path: path.symlink_to("missing"),
        lambda model, path: path.mkdir(),
        lambda model, path: os.mkfifo(path),
    ],
    ids=["text", "model", "link", "directory", "pipe"],
)


def get_file_status(path):
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_ctime_ns


def run_bulk_writes(model):
    backup = model.with_name("backup")
    for command in (
        ["train", SAMPLE_MAIL_DIRECTORY],
        ["prune", "--older-than", "1y"],
        ["export", model.with_name("export")],
        ["backup", backup],
        ["restore", backup],
    ):
        run_spamnb(*command, "--model", model)


@parametrize_user_files
def test_writes_keep_user_files_with_similar_names(model, create_file):
    names = ["model.db-new", "model.db-shm", "backup-new", "backup-journal", ".export-new"]
    paths = [model.with_name(name) for name in names]
    for path in paths:
        create_file(model, path)
    expected = list(map(get_file_status, paths))
    run_spamnb("train", "--model", model, "--ham", "-", input=HAM)
    run_bulk_writes(model)
    assert list(map(get_file_status, paths)) == expected


@parametrize_user_files
@pytest.mark.parametrize("suffix", ["-journal", "-wal"])
def test_user_file_that_sqlite_would_delete_fails_only_an_update_in_place(
    model, create_file, suffix
):
    create_file(model, path := model.with_name(model.name + suffix))
    expected = get_file_status(path)
    error = run_failing("train", "--model", model, "--ham", "-", input=HAM)
    assert f"{path}: spamnb did not create this file" in error
    run_bulk_writes(model)
    assert get_file_status(path) == expected
    assert read_model_state(model)[:2] == ({"ham": 20, "spam": 20}, "ok")


def test_user_file_with_the_name_of_the_working_copy_fails_only_a_bulk_run(model):
    (path := model.with_name(model.name + WORKING_COPY_SUFFIX)).write_text("notes")
    run_spamnb("train", "--model", model, "--ham", "-", input=HAM)
    assert str(path) in run_failing("train", "--model", model, SAMPLE_MAIL_DIRECTORY)
    assert path.read_text() == "notes"


def test_next_write_deletes_the_working_copy_of_a_killed_run(model):
    learn_until_killed(model, 40, model.stat().st_size + 50_000)
    assert sorted(os.listdir(model.parent)) == [model.name, model.name + WORKING_COPY_SUFFIX]
    SpamFilter(model).learn(HAM, "ham")
    assert os.listdir(model.parent) == [model.name]
