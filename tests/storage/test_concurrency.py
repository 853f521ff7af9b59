"""An incremental update commits while other processes read or write, and is not lost."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamnb import SpamFilter
from tests.storage.support import pause_next_bulk_run, read_model_state, start_spamnb
from tests.support import (
    HAM,
    SAMPLE_MAIL_DIRECTORY,
    SPAM,
    build_mbox,
    generate_messages,
    run_spamnb,
    write_files,
)


@pytest.mark.slow
def test_eight_concurrent_trainers_lose_no_update(tmp_path):
    path, fresh = tmp_path / "new/m.db", SpamFilter()
    for iteration in range(3):
        trainers = []
        for number in range(8):
            messages, label = (
                generate_messages(5, f"t{iteration}n{number}"),
                ["ham", "spam"][number % 2],
            )
            fresh.learn(messages, label)
            source = (
                write_files(tmp_path, {f"{number}.mbox": build_mbox(*messages)}) / f"{number}.mbox"
            )
            trainers.append(start_spamnb("train", "--model", path, f"--{label}", source))
        assert [trainer.wait() for trainer in trainers] == [0] * 8
    assert read_model_state(path)[:2] == ({"ham": 60, "spam": 60}, "ok")
    SpamFilter(path).merge(fresh)
    fresh.merge(path)
    assert read_model_state(path) == ({"ham": 60, "spam": 60}, "ok", fresh.classify(SPAM).score)


@pytest.mark.slow
def test_update_commits_while_another_trainer_blocks_on_its_input(model):
    with start_spamnb("train", "--model", model, "--spam", "-", stdin=subprocess.PIPE) as blocked:
        blocked.stdin.write(build_mbox(*generate_messages(1500, words=800)))
        blocked.stdin.flush()
        run_spamnb("train", "--model", model, "--ham", "-", input=HAM)
        assert blocked.poll() is None
    assert read_model_state(model)[:2] == ({"ham": 21, "spam": 1520}, "ok")


def test_update_commits_while_an_export_blocks_on_its_output(model):
    SpamFilter(model).learn(generate_messages(500), "spam")
    with start_spamnb("export", "--model", model, stdout=subprocess.PIPE) as export:
        header = export.stdout.readline()
        run_spamnb("train", "--model", model, "--ham", "-", input=HAM)
        assert export.poll() is None
        assert b'"messages": 540' in header and export.stdout.read().count(b'"identity"') == 540


@pytest.mark.parametrize("extra_update_count", [0, 40])
@pytest.mark.parametrize("is_first_run", [False, True])
def test_updates_during_a_bulk_run_are_replayed_on_its_working_copy(
    tmp_path, monkeypatch, extra_update_count, is_first_run
):
    path, bulk = tmp_path / "m.db", generate_messages(100)
    if not is_first_run:
        SpamFilter(path).train(SAMPLE_MAIL_DIRECTORY)
    paused, resume = pause_next_bulk_run(monkeypatch)
    corrections = [HAM, bulk[0], *generate_messages(extra_update_count, "more")]
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(SpamFilter(path).learn, [*bulk, SPAM], "spam")
        assert paused.wait(120)
        for correction in corrections:
            SpamFilter(path).learn(correction, "ham")
        SpamFilter(path).forget(SPAM)
        assert SpamFilter(path).label_of(bulk[0]) == "ham" and not future.done()
        resume.set()
    assert future.result() == {"learned": 101}
    initial_count = 0 if is_first_run else 20
    assert read_model_state(path)[:2] == (
        {"ham": initial_count + len(corrections), "spam": initial_count + 99},
        "ok",
    )
    assert SpamFilter(path).learn(bulk, "spam", correction=False) == {"known": 99, "held": 1}
    assert list(tmp_path.iterdir()) == [path]
