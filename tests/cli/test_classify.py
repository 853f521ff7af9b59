import os
import signal
import subprocess

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.support import (
    SPAMNB_EXECUTABLE,
    build_mbox,
    generate_messages,
    run_json,
    run_spamnb,
    write_files,
)


@pytest.fixture
def large_source(tmp_path):
    mboxes = {
        f"{label}.mbox": build_mbox(*generate_messages(4000, label)) for label in ("ham", "spam")
    }
    return write_files(tmp_path / "large", mboxes)


@pytest.mark.slow
def test_job_count_changes_neither_verdicts_nor_their_order(large_source, tmp_path):
    outputs = []
    for jobs in (1, 3):
        options = ["--model", tmp_path / f"{jobs}.db", "--jobs", jobs]
        run_spamnb("train", large_source, *options)
        outputs.append(run_json("classify", large_source, *options))
    assert outputs[0] == outputs[1] and len(outputs[0]) == 8000


@pytest.mark.slow
@pytest.mark.parametrize("interruption", ["closed pipe", signal.SIGINT, signal.SIGKILL])
def test_interrupted_run_prints_no_error_and_leaves_no_worker(model, large_source, interruption):
    command = [SPAMNB_EXECUTABLE, "classify", "--model", model, "--jobs", "2", *[large_source] * 20]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        process.stdout.readline()
        if interruption == "closed pipe":
            process.stdout.close()
        else:
            (os.killpg if interruption == signal.SIGINT else os.kill)(process.pid, interruption)
            process.stdout.read()
        # This returns only when every worker has closed its copy of the pipe.
        assert process.stderr.read().strip() == b""
        assert process.wait() != 0


@pytest.mark.slow
def test_model_of_early_spamassassin_mail_classifies_the_later_mail(corpora):
    directories = sorted((corpora / "spamassassin").iterdir())
    run_spamnb("train", *[directory for directory in directories if directory.name.endswith("1")])
    verdicts = run_json(
        "classify", *[directory for directory in directories if directory.name.endswith("2")]
    )
    is_spam = np.array(["/spam-2/" in verdict["source"] for verdict in verdicts])
    is_flagged = np.array([verdict["label"] == "spam" for verdict in verdicts])
    assert len(verdicts) == 2796
    # The later spam differs from the earlier, and much of it is classified as unsure.
    assert roc_auc_score(is_spam, [verdict["score"] for verdict in verdicts]) > 0.998
    assert is_flagged[~is_spam].mean() < 0.001 and is_flagged[is_spam].mean() > 0.55
