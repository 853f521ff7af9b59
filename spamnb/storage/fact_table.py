"""The `facts` table: what a model knows apart from the labels and tokens of its messages."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from ..labels.names import HAM

# The names of facts are stored.
# A sweep moved the message to the junk folder.
OWN_VERDICT = "own verdict"
# Of a learned message. They count only while it is ham.
DMARC_PASS, DMARC_FAIL, SEEN_AUTHSERV_ID = HAM_FACTS = "dmarc pass", "dmarc fail", "seen id"
# Of a sent message.
OWN_ADDRESS, RECIPIENT, SENT_MESSAGE_ID = SENT_FACTS = "from", "to", "message-id"
# Of no message. The user sets them, and they never expire.
ALLOW, BLOCK, AUTHSERV_ID = "allow", "block", "authserv-id"

# The name and the value of a fact.
FactKey: TypeAlias = tuple[str, bytes]

_IS_IN_EFFECT = (
    f"(name NOT IN {HAM_FACTS} OR EXISTS"
    f" (SELECT 1 FROM messages WHERE messages.identity = facts.identity AND label = '{HAM}'))"
)


class Fact(NamedTuple):
    """The fact `name`, with a `value`, holds for `identity`. It was confirmed at a Unix `time`."""

    name: str
    identity: bytes
    time: float
    value: bytes = b""


class FactTable:
    """The facts of a model. Use `ModelUpdate` to change them."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._execute = connection.execute

    def __iter__(self) -> Iterator[Fact]:
        return self._select("ORDER BY name, identity, value")

    def get_facts(self, identity: bytes) -> list[Fact]:
        """Return the facts of `identity`."""
        return list(self._select("WHERE identity = ?", identity))

    def get_identities(self, name: str) -> set[bytes]:
        """Return the identities for which the fact `name` holds."""
        return {fact.identity for fact in self._select("WHERE name = ?", name)}

    def get_values(self, name: str) -> list[bytes]:
        """Return the values of the facts `name`, the most recently confirmed first."""
        return [f.value for f in self._select("WHERE name = ? ORDER BY time DESC, value", name)]

    def find_names(self, names: Iterable[str]) -> set[str]:
        """Return those of `names` that any fact has."""
        query = "SELECT 1 FROM facts WHERE name = ? LIMIT 1"
        return {name for name in names if self._execute(query, [name]).fetchone()}

    def find_keys(self, keys: Iterable[FactKey]) -> set[FactKey]:
        """Return those of `keys` that a fact in effect has."""
        query = f"SELECT 1 FROM facts WHERE name = ? AND value = ? AND {_IS_IN_EFFECT} LIMIT 1"
        return {key for key in keys if self._execute(query, key).fetchone()}

    def count_values(self, name: str) -> dict[bytes, int]:
        """Return the number of facts `name` in effect, by value."""
        query = f"SELECT value, count(*) FROM facts WHERE name = ? AND {_IS_IN_EFFECT} GROUP BY 1"
        return dict(self._execute(query, [name]))

    def add_facts(self, facts: Iterable[Fact]) -> None:
        """Insert `facts`, or advance their times."""
        query = (
            "INSERT INTO facts (name, identity, time, value) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (identity, name, value) DO UPDATE SET time = max(time, excluded.time)"
        )
        self._connection.executemany(query, facts)

    def delete_facts(self, identity: bytes, names: tuple[str, ...]) -> bool:
        """Delete the facts of `identity` with any of `names`, and return whether there were any."""
        query = f"DELETE FROM facts WHERE identity = ? AND name IN ({','.join('?' * len(names))})"
        return self._execute(query, [identity, *names]).rowcount > 0

    def delete_expired(self, time: float) -> int:
        """Delete the verdicts and sent mail last confirmed before `time`. Return the row count."""
        query = f"DELETE FROM facts WHERE name IN {(OWN_VERDICT, *SENT_FACTS)} AND time < ?"
        return self._execute(query, [time]).rowcount

    def _select(self, clause: str, *parameters: object) -> Iterator[Fact]:
        query = f"SELECT name, identity, time, value FROM facts {clause}"
        return map(Fact._make, self._execute(query, parameters))
