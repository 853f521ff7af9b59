import errno
import os
import stat
import tempfile
from unittest.mock import Mock

import pytest

from spamnb.errors import SpamnbError, UsageError
from spamnb.fileio import SQLITE_MAGIC, SpillFile, check_output_path, open_atomic


@pytest.fixture
def output_path(tmp_path):
    path = tmp_path / "output"
    path.write_bytes(b"old")
    return path


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_open_atomic_replaces_the_file_on_exit_and_keeps_its_mode(output_path):
    output_path.chmod(0o640)
    with open_atomic(output_path) as file:
        file.write(b"new")
        file.flush()
        assert output_path.read_bytes() == b"old"
    assert (output_path.read_bytes(), get_mode(output_path)) == (b"new", 0o640)
    assert os.listdir(output_path.parent) == ["output"]


def test_open_atomic_keeps_the_old_file_after_an_exception(output_path):
    with pytest.raises(KeyboardInterrupt), open_atomic(output_path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert output_path.read_bytes() == b"old"
    assert os.listdir(output_path.parent) == ["output"]


def test_open_atomic_creates_a_private_file(tmp_path):
    with open_atomic(tmp_path / "new") as file:
        file.write(b"new")
    assert get_mode(tmp_path / "new") == 0o600


def test_open_atomic_writes_to_the_target_of_a_symlink(output_path):
    (link := output_path.with_name("link")).symlink_to(output_path)
    with open_atomic(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert output_path.read_bytes() == b"new"


def test_output_path_may_not_be_a_database(output_path):
    output_path.write_bytes(SQLITE_MAGIC)
    with pytest.raises(UsageError, match="is a model"):
        check_output_path(output_path)


def test_output_path_may_not_be_a_source_or_a_file_in_one(output_path):
    check_output_path(output_path.with_name("new"), sources=[output_path.parent])
    with pytest.raises(UsageError, match="is a source"):
        check_output_path(output_path, sources=[output_path])
    with pytest.raises(UsageError, match="inside the source"):
        check_output_path(output_path, sources=[output_path.parent])


def test_existing_output_must_start_with_an_allowed_prefix(output_path):
    check_output_path(output_path, allowed_prefixes=(b"{", b"ol"))
    with pytest.raises(UsageError, match="another format"):
        check_output_path(output_path, allowed_prefixes=(b"{",))


def test_missing_output_directory_error_names_the_path(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing/output"):
        check_output_path(tmp_path / "missing/output")


@pytest.mark.parametrize("memory_limit", [0, 5, 10**6])
def test_spill_file_equals_a_list_with_interleaved_reads(memory_limit):
    spill_file, expected = SpillFile(memory_limit), []
    for item in [b"abc", b"", b"defg", b"\0\n" * 50_000, b"", b"h"]:
        assert spill_file.append(item) == len(expected)
        expected.append(item)
        assert [spill_file[index] for index in reversed(range(len(expected)))] == expected[::-1]
    spill_file.close()
    with pytest.raises(IndexError):
        spill_file[0]


def test_spill_file_uses_the_disk_only_beyond_memory_limit_and_reports_failure(monkeypatch):
    error = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(tempfile, "TemporaryFile", Mock(side_effect=error))
    spill_file = SpillFile(memory_limit=3)
    spill_file.append(b"abc")
    with pytest.raises(SpamnbError, match="No space left on device"):
        spill_file.append(b"d")
    assert spill_file[0] == b"abc"
