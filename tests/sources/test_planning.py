import pickle
from concurrent.futures import ProcessPoolExecutor
from operator import methodcaller

import pytest

from spamnb import read_sources
from spamnb.labels.policy import LabelOrigin
from spamnb.sources.batch import Batch, WorkUnitError
from tests.support import HAM, SPAM, build_mbox, write_files


@pytest.fixture(scope="module")
def read_in_worker():
    with ProcessPoolExecutor(1) as executor:
        yield lambda work_unit: executor.submit(methodcaller("read"), work_unit).result()


def test_workers_give_the_same_names_labels_and_statistics_as_one_process(tmp_path, read_in_worker):
    messages = [
        b"%bSubject: %d\n\n%b\n" % (b"X-Status: D\n" * (n % 7 == 0), n, b"word " * 1000)
        for n in range(1, 301)
    ]
    write_files(
        tmp_path,
        {
            "Inbox": build_mbox(*messages),
            "Junk": build_mbox(*messages[:80]),
            "Sent": build_mbox(HAM),
        },
    )
    write_files(tmp_path, {f"spam/{n:03}": message for n, message in enumerate(messages[:120])})
    expected = [
        (f"{tmp_path}/{mailbox}:{n}", message + b"\n", label)
        for mailbox, label, size in (("Inbox", "ham", 300), ("Junk", "spam", 80))
        for n, message in enumerate(messages[:size], 1)
        if n % 7
    ] + [(f"{tmp_path}/spam/{n:03}", m, "spam") for n, m in enumerate(messages[:120])]

    sources, actual = read_sources(tmp_path), []
    work_units = list(sources.plan_work_units(labelled_only=True))
    for batch in map(read_in_worker, work_units):
        actual += zip(
            sources.record_statistics(batch.statistics), batch.documents, batch.labels, strict=True
        )
    sources.finish_run()

    assert len(work_units) > 6
    assert sum(len(pickle.dumps(work_unit)) for work_unit in work_units) < 60_000
    assert actual == expected
    assert sources.statistics[0].read == {"ham": 258, "spam": 189}
    assert sources.statistics[0].skipped == {"deleted": 53, "trash, sent or drafts": 1}
    assert [message[:3] for message in read_sources(tmp_path).read_labelled()] == expected


def test_changed_file_fails_in_a_worker_but_not_in_the_planner(
    tmp_path, read_in_worker, monkeypatch
):
    monkeypatch.chdir(write_files(tmp_path, {"ham/1": HAM, "ham/2": HAM}))
    (work_unit,) = read_sources("ham").plan_work_units(labelled_only=True)
    assert read_in_worker(work_unit).documents == [HAM, HAM]
    write_files(tmp_path, {"ham/1": SPAM})
    with pytest.raises(WorkUnitError, match="ham/1: changed"):
        read_in_worker(work_unit)
    (tmp_path / "ham/1").unlink()
    with pytest.raises(WorkUnitError, match="ham/1: No such file"):
        read_in_worker(work_unit)
    assert work_unit.read().sources == ["ham/2"]


def test_table_is_planned_as_picklable_batches(tmp_path):
    write_files(tmp_path, {"t.csv": "label,text\n" + "ham,some more words here\n" * 30_000})
    batches = pickle.loads(
        pickle.dumps(list(read_sources(tmp_path).plan_work_units(labelled_only=True)))
    )
    assert all(isinstance(batch, Batch) for batch in batches)
    assert sum(map(bool, batches)) > 2
    assert list(batches[-1])[-1][:5] == (
        f"{tmp_path}/t.csv:30001",
        "some more words here",
        "ham",
        29_999,
        LabelOrigin.DIRECTORY,
    )
