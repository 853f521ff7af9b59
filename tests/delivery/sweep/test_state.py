"""The state file's format, checked against a file that spamnb 0.2 wrote.

The file comes from six sweeps of a Dovecot account that held only `build_message`'s model-written
mail. The last three sweeps were interrupted, so that every kind of pending work is recorded.
"""

import shutil
import sqlite3
from contextlib import closing

import pytest

from spamnb.delivery.sweep.history import Disposition, MessageHistory, Task
from spamnb.delivery.sweep.scanner import compute_message_key
from spamnb.delivery.sweep.state import FolderCursor, get_state_path, load_state_copy, lock_state
from spamnb.errors import ModelError
from spamnb.labels.policy import LabelOrigin
from spamnb.mail.message import GTUBE
from spamnb.sources.imap.address import Address
from spamnb.sources.imap.session import FetchedMessage
from tests.support import ROOT

FIXTURE = ROOT / "tests/fixtures/sweep/model.db-sweep-e17441c4c1fd"
DELIVERY_TIME = 1741079700
SPAM_STATUS = "Yes, score=9.0 required=5.0 verdict=spam probability=0.9980"

CURSORS = [
    # The migration makes the messages of a personal folder its backlog.
    FolderCursor("Büro", uid_validity=1799298207, next_uid=1, first_new_uid=2, is_junk=False),
    FolderCursor("INBOX", uid_validity=1799298208, next_uid=10, first_new_uid=3, is_junk=False),
    FolderCursor("Junk", uid_validity=1799298209, next_uid=11, first_new_uid=6, is_junk=True),
]
SUBJECTS_BY_UID = {
    "Büro": {1: "filed"},
    "INBOX": {1: "old-ham", 2: "misfiled", 3: "read", 5: "rescued", 6: "copied", 7: "waiting"}
    | {8: "moving", 9: "unclassified"},
    "Junk": {1: "old-spam", 3: "copied", 6: "filtered", 7: "misfiled", 8: "swept", 9: "moving"}
    | {10: "untrained"},
}
WAS_IN_JUNK = {"junk_internal_date": DELIVERY_TIME}
TRAINED_AS_HAM = {"training_label": "ham", "is_trained": True}
TRAINED_AS_SPAM = {"training_label": "spam", "is_trained": True}
KEPT = {"disposition": Disposition.KEPT}
CLASSIFIED_AS_SPAM = {
    "disposition": Disposition.CLASSIFIED_AS_SPAM,
    "task": Task.RECORD_VERDICT,
} | WAS_IN_JUNK
REPORTED_AS_SPAM = {"disposition": Disposition.REPORTED_AS_SPAM} | WAS_IN_JUNK
RESTORED = {"disposition": Disposition.RESTORED, "origin": LabelOrigin.CORRECTION} | WAS_IN_JUNK
# For each subject, the fields of its history that differ from their defaults.
HISTORY_FIELDS = {
    "old-ham": KEPT | TRAINED_AS_HAM,
    "read": KEPT | TRAINED_AS_HAM | {"due_time": 1741684500},
    "waiting": KEPT | {"task": Task.WAIT, "due_time": 1742375700.5},
    "unclassified": KEPT | {"task": Task.CLASSIFY},
    "moving": KEPT | WAS_IN_JUNK | {"task": Task.MOVE},
    "swept": CLASSIFIED_AS_SPAM,
    "filtered": CLASSIFIED_AS_SPAM,
    "old-spam": REPORTED_AS_SPAM | TRAINED_AS_SPAM,
    "misfiled": REPORTED_AS_SPAM | TRAINED_AS_SPAM | {"origin": LabelOrigin.CORRECTION},
    "departed": REPORTED_AS_SPAM | TRAINED_AS_SPAM | {"has_left_junk": True},
    "untrained": REPORTED_AS_SPAM | {"training_label": "spam"},
    "copied": {"disposition": Disposition.COPIED} | WAS_IN_JUNK | TRAINED_AS_SPAM,
    "rescued": RESTORED | TRAINED_AS_HAM,
    "filed": RESTORED | TRAINED_AS_HAM,
}


def build_message(subject):
    header = f"From: {subject}@example.com\r\nSubject: {subject}\r\n\r\n"
    if subject == "filtered":
        header = f"X-Spam-Status: {SPAM_STATUS}\r\n{header}"
    text = GTUBE if subject in ("swept", "moving") else "A model-written test message."
    return FetchedMessage(0, frozenset(), DELIVERY_TIME, 0, header.encode(), f"{text}\r\n".encode())


KEYS = {subject: compute_message_key(build_message(subject)) for subject in HISTORY_FIELDS}


@pytest.fixture
def state_path(tmp_path):
    return shutil.copy(FIXTURE, tmp_path / FIXTURE.name)


def assert_has_fixture_values(state):
    assert list(state.get_cursors().values()) == CURSORS
    for folder, subjects in SUBJECTS_BY_UID.items():
        assert state.get_copies(folder) == {uid: KEYS[name] for uid, name in subjects.items()}
    for subject, key in KEYS.items():
        assert state.get_history(key) == MessageHistory(key, **HISTORY_FIELDS[subject])
        assert state.find_unconfirmed_uids(key) == ([9] if subject == "moving" else [])
    assert state.find_keys_that_left_junk() == [KEYS["departed"]]
    assert state.find_copies_with_task(Task.CLASSIFY) == {"INBOX": {9: KEYS["unclassified"]}}
    assert state.find_untrained_copies("spam", "Junk") == {"Junk": {10: KEYS["untrained"]}}


def dump_database(path):
    with closing(sqlite3.connect(path)) as connection:
        return [*connection.iterdump(), *connection.execute("PRAGMA user_version")]


def test_file_name_depends_only_on_model_user_and_host():
    for url in ("imaps://ann@example.com@127.0.0.1", "imap://ann%40example.com@127.0.0.1:1143"):
        assert get_state_path(str(FIXTURE.with_name("model.db")), Address.from_url(url)) == FIXTURE


def test_every_value_is_read_and_a_copy_leaves_the_file_unchanged(state_path):
    assert_has_fixture_values(load_state_copy(state_path))
    assert state_path.read_bytes() == FIXTURE.read_bytes()


def test_format_1_is_migrated_once_and_keeps_every_value(state_path):
    with lock_state(state_path) as state:
        assert_has_fixture_values(state)
    migrated = state_path.read_bytes()
    with lock_state(state_path) as state:
        assert_has_fixture_values(state)
    assert state_path.read_bytes() == migrated
    assert dump_database(state_path)[-1] == (2,)
    assert list(state_path.parent.iterdir()) == [state_path]


@pytest.mark.parametrize("statement", ["CREATE TABLE by_date (x)", "PRAGMA user_version = 3"])
def test_failed_migration_or_later_format_leaves_the_file_unchanged(state_path, statement):
    with closing(sqlite3.connect(state_path)) as connection:
        connection.execute(statement)
    before = dump_database(state_path)
    with pytest.raises(ModelError), lock_state(state_path):
        pass
    assert dump_database(state_path) == before


def test_new_file_has_the_schema_and_rows_of_the_migrated_fixture(state_path, tmp_path):
    with lock_state(state_path):
        pass
    with lock_state(tmp_path / "new") as state:
        for cursor in CURSORS:
            state.set_cursor(cursor)
        for folder, subjects in SUBJECTS_BY_UID.items():
            for uid, subject in subjects.items():
                state.add_copy(
                    folder, uid, KEYS[subject], None, (folder, subject) == ("Junk", "moving")
                )
        for subject, fields in HISTORY_FIELDS.items():
            with state.edit_history(KEYS[subject]) as history:
                vars(history).update(fields)
        state.commit()
    assert dump_database(tmp_path / "new") == dump_database(state_path)
