"""The tables of a model, and the migration from each older format."""

import sqlite3

FORMAT = 3
APPLICATION_ID = int.from_bytes(b"SPNB")
PAGE_BYTES = 16384

# In a file that began as format 1, the column's UNIQUE constraint provides the index.
CREATE_IDENTITY_INDEX = "CREATE UNIQUE INDEX messages_by_identity ON messages (identity)"

_FORMAT_1_STATEMENTS = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE state (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE counts (start INTEGER PRIMARY KEY, cells BLOB NOT NULL)",
    "INSERT INTO counts VALUES (-1, x''), (0, x'')",
    "CREATE TABLE messages (identity BLOB NOT NULL, label TEXT NOT NULL,"
    " learned REAL NOT NULL, source TEXT NOT NULL, features BLOB NOT NULL)",
    CREATE_IDENTITY_INDEX,
    "CREATE TABLE names (key INTEGER PRIMARY KEY, token TEXT NOT NULL)",
)
# By format: the columns that it added to `messages`, with their values in an older record.
_ADDED_COLUMNS: dict[int, dict[str, float]] = {
    2: {"version": 1, "is_mail": 1, "standing": 0},
    3: {"location": 0, "weight": 1.0},
}
_ADDED_TABLES = {
    2: (
        "seen (identity BLOB PRIMARY KEY, time REAL NOT NULL) WITHOUT ROWID",
        "touched (identity BLOB NOT NULL)",
    ),
    3: (
        # The key's columns come first, or the integrity check of SQLite 3.40 reports a false NULL.
        "facts (name TEXT, identity BLOB, value BLOB, time REAL NOT NULL,"
        " PRIMARY KEY (identity, name, value), UNIQUE (name, value, identity)) WITHOUT ROWID",
    ),
}
_SELECT_TEMPORARY_OBJECTS = (
    "SELECT type, name FROM sqlite_temp_master WHERE type IN ('table', 'view')"
)


def get_format(connection: sqlite3.Connection) -> int:
    """Return the format of the model, or 0 for an empty database."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate_schema(connection: sqlite3.Connection) -> None:
    """Within a transaction, create the tables or migrate them. The caller must then refit."""
    stored_format = get_format(connection)
    if stored_format < 1:
        for statement in _FORMAT_1_STATEMENTS:
            connection.execute(statement)
    if stored_format < FORMAT:
        for kind, name in connection.execute(_SELECT_TEMPORARY_OBJECTS).fetchall():
            connection.execute(f"DROP {kind} temp.{name}")
        connection.execute("DROP INDEX IF EXISTS messages_by_label")
        columns, tables = _list_additions(stored_format)
        for column, value in columns.items():
            kind = "REAL" if isinstance(value, float) else "INTEGER"
            connection.execute(f"ALTER TABLE messages ADD {column} {kind} NOT NULL DEFAULT {value}")
        for table in tables:
            connection.execute(f"CREATE TABLE {table}")
        connection.execute(f"PRAGMA user_version = {FORMAT}")


def create_compatibility_views(connection: sqlite3.Connection) -> None:
    """Make an older file look like the current format to a reader, without changing the file."""
    if (stored_format := get_format(connection)) < FORMAT:
        connection.execute("PRAGMA temp_store = MEMORY")
        columns, tables = _list_additions(stored_format)
        added = ", ".join(f"{value} AS {column}" for column, value in columns.items())
        connection.execute(f"CREATE TEMP VIEW messages AS SELECT *, {added} FROM main.messages")
        for table in tables:
            connection.execute(f"CREATE TEMP TABLE {table}")


def _list_additions(stored_format: int) -> tuple[dict[str, float], list[str]]:
    """Return the columns and tables that the formats after `stored_format` added."""
    later = [number for number in _ADDED_TABLES if number > stored_format]
    columns = {name: value for number in later for name, value in _ADDED_COLUMNS[number].items()}
    return columns, [table for number in later for table in _ADDED_TABLES[number]]
