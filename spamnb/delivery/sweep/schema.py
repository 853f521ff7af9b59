"""The tables of the state file, and the migration between its formats."""

import sqlite3

from ...labels.policy import LabelOrigin
from ...serialization import FieldTable

_FORMAT_1_SCRIPT = """
CREATE TABLE folders (name TEXT PRIMARY KEY, validity, next_uid, first_new, is_junk);
CREATE TABLE copies (folder TEXT, uid INT, key BLOB, is_spare, PRIMARY KEY (folder, uid))
    WITHOUT ROWID;
CREATE TABLE histories (key BLOB PRIMARY KEY, standing, task, due, lesson, is_correction,
    is_taught, arrived, left_junk) WITHOUT ROWID;
CREATE INDEX by_key ON copies (key);
CREATE INDEX with_task ON histories (task, due) WHERE task != '';
CREATE INDEX untaught ON histories (lesson) WHERE lesson != '' AND NOT is_taught;
CREATE INDEX departed ON histories (left_junk) WHERE left_junk;
"""
_FORMAT_2_SCRIPT = """
ALTER TABLE folders ADD first_certain DEFAULT 0;
ALTER TABLE folders ADD mod_sequence DEFAULT 0;
ALTER TABLE copies ADD keyword_label;
ALTER TABLE histories RENAME is_correction TO origin;
ALTER TABLE histories ADD junk_replaced DEFAULT 0;
ALTER TABLE histories ADD min_junk_uid DEFAULT 0;
ALTER TABLE histories ADD own_verdict DEFAULT 0;
-- The messages that have no key. A row without a folder is of one that is no longer there.
CREATE TABLE unscanned (folder TEXT, uid INT, is_junk, status, internal_date, size, label,
    UNIQUE (folder, uid));
CREATE INDEX by_status ON unscanned (status, folder);
CREATE INDEX by_date ON unscanned (internal_date, size);

UPDATE histories SET origin = CASE WHEN origin THEN 'correction' ELSE 'mailbox' END;
-- Format 1 neither read the backlog of a personal folder, nor recorded its verdicts in the model.
UPDATE folders SET first_new = next_uid, next_uid = 1 WHERE name != 'INBOX' AND NOT is_junk;
UPDATE histories SET task = 'record' WHERE standing = 'swept' AND task = ''
    AND key IN (SELECT key FROM copies JOIN folders ON folder = name WHERE is_junk);
"""
# Each script creates its format from the previous one.
_SCRIPTS = (_FORMAT_1_SCRIPT, _FORMAT_2_SCRIPT)

# The columns of `folders`, and the fields of `FolderCursor`.
CURSOR_FIELDS: FieldTable = {
    "name": "folder",
    "validity": "uid_validity",
    "next_uid": "next_uid",
    "first_new": "first_new_uid",
    "is_junk": "is_junk",
    "first_certain": "first_certain_uid",
    "mod_sequence": "highest_mod_sequence",
}
# The columns of `histories`, and the fields of `MessageHistory`.
HISTORY_FIELDS: FieldTable = {
    "key": "key",
    "standing": "disposition",
    "task": "task",
    "due": "due_time",
    "lesson": "training_label",
    "origin": "origin",
    "is_taught": "is_trained",
    "arrived": "junk_internal_date",
    "left_junk": "has_left_junk",
    "junk_replaced": "was_junk_replaced",
    "min_junk_uid": "min_junk_uid",
    "own_verdict": "has_own_verdict",
}
# The values of the column `origin`.
ORIGINS = {
    "mailbox": LabelOrigin.MAILBOX,
    "keyword": LabelOrigin.KEYWORD,
    "contrary_keyword": LabelOrigin.CONTRARY_KEYWORD,
    "correction": LabelOrigin.CORRECTION,
}
ORIGIN_NAMES = {origin: name for name, origin in ORIGINS.items()}


def migrate_database(connection: sqlite3.Connection) -> None:
    """Bring the database of `connection`, which may be empty, to the current format atomically."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    is_empty = not connection.execute("SELECT 1 FROM sqlite_master").fetchone()
    if not (is_empty or 1 <= version <= len(_SCRIPTS)):
        raise sqlite3.DatabaseError(f"the format version is {version}, not {len(_SCRIPTS)}")
    if script := "".join(_SCRIPTS[0 if is_empty else version :]):
        connection.executescript(f"BEGIN; {script} PRAGMA user_version = {len(_SCRIPTS)}; COMMIT;")
