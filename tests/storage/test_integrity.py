import io
import os
import random
from contextlib import suppress

import pytest

from spamnb import SpamFilter
from spamnb.errors import ModelError
from tests.storage.support import execute_sql
from tests.support import HAM, SAMPLE_MAIL_DIRECTORY, SPAM, run_spamnb


def test_info_reports_corrupt_counts(model):
    execute_sql(model, "UPDATE counts SET cells = x''")
    assert (
        b"the counts are not the sum of the messages"
        in run_spamnb("info", "--model", model, status=1).stdout
    )


@pytest.mark.parametrize(
    "algorithm", [pytest.param("default", marks=pytest.mark.slow), "multinomial"]
)
def test_bit_flip_is_reported_by_info_or_harmless_and_raises_only_model_error(tmp_path, algorithm):
    path, generator, ok_results = tmp_path / "m.db", random.Random(0), []
    SpamFilter(path, algorithm=algorithm).train(SAMPLE_MAIL_DIRECTORY)
    original = path.read_bytes()
    nonzero_offsets = [offset for offset, byte in enumerate(original) if byte]
    actions = [
        lambda f: f.classify(SPAM),
        lambda f: f.explain(SPAM),
        lambda f: f.audit(),
        lambda f: f.export(io.StringIO()),
        lambda f: f.learn(HAM, "ham"),
        lambda f: f.forget(SAMPLE_MAIL_DIRECTORY / "spam/01.eml"),
        lambda f: f.train(spam=SAMPLE_MAIL_DIRECTORY / "ham", ham=SAMPLE_MAIL_DIRECTORY / "spam"),
    ]
    for attempt in range(int(os.environ.get("SPAMNB_CORRUPTIONS", 40))):
        corrupted = bytearray(original)
        # Half of the flips are in the header, the schema and the first pages of the tables.
        offset = generator.choice(nonzero_offsets[: 3000 if attempt % 2 else None])
        corrupted[offset] ^= 1 << generator.randrange(8)
        path.write_bytes(corrupted)
        is_ok = False
        with suppress(ModelError):
            is_ok = SpamFilter(path).info()["integrity"] == "ok"
        ok_results.append(is_ok)
        for action in actions:
            with suppress(*() if is_ok else (ModelError,)):
                action(SpamFilter(path))
    assert any(ok_results) and not all(ok_results)


@pytest.mark.parametrize("assignment", ["version = 0", "version = 1027", "location = -1"])
def test_info_reports_a_record_that_export_rejects(tmp_path, assignment):
    path = tmp_path / "m.db"
    SpamFilter(path).learn(HAM, "ham")
    execute_sql(path, f"UPDATE messages SET {assignment}")
    assert "a message cannot be read" in SpamFilter(path).info()["integrity"]
