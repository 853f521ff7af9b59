import io
import resource
import shutil

import pytest

import spamnb
from spamnb import SpamFilter
from tests.model.support import compute_scores
from tests.support import (
    HAM,
    SAMPLE_MAIL_DIRECTORY,
    build_mbox,
    run_failing,
    run_spamnb,
    write_files,
)


@pytest.mark.parametrize("algorithm", ["default", "nbsvm", "multinomial"])
def test_import_restores_an_export_and_refuses_a_corrupt_one(algorithm):
    original, restored, export = SpamFilter(algorithm=algorithm), SpamFilter(), io.StringIO()
    original.train(SAMPLE_MAIL_DIRECTORY)
    original.export(export)
    lines = export.getvalue().splitlines(keepends=True)
    for corrupt_lines, cause in ((lines[:9], "holds 8 messages"), ([*lines[:3], "{\n"], "line 4")):
        with pytest.raises(spamnb.SpamnbError, match=cause):
            restored.import_(io.StringIO("".join(corrupt_lines)))
    assert restored.import_(io.StringIO(export.getvalue())) == {"learned": 40}
    assert compute_scores(restored) == compute_scores(original)
    assert restored.info()["strongest"] == original.info()["strongest"]


def test_export_is_atomic_and_never_overwrites_a_model_or_mail(model, tmp_path):
    backup, other = tmp_path / "backup.jsonl", shutil.copy(model, tmp_path / "other.db")
    run_spamnb("export", backup, "--model", model)
    run_spamnb("export", backup, "--model", model)
    write_files(tmp_path, {"inbox": build_mbox(HAM)})
    original_files = {file: file.read_bytes() for file in tmp_path.iterdir()}

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    run_failing("export", backup, "--model", model, preexec_fn=limit_file_size)
    for target in (model, other, tmp_path / "inbox"):
        assert "choose another name" in run_failing("export", target, "--model", model, status=2)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == original_files
