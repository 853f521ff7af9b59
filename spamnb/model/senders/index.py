"""Look up the sender facts of one revision of a model."""

from collections.abc import Collection

from ...storage import fact_table
from ...storage.database import Database
from ...storage.fact_table import FactKey, FactTable

# Without any of these, no rule can apply.
_RULE_FACTS = (fact_table.ALLOW, fact_table.BLOCK, *fact_table.SENT_FACTS, fact_table.AUTHSERV_ID)
_INDEXED_FACTS = (*_RULE_FACTS, fact_table.DMARC_PASS, fact_table.DMARC_FAIL)
# All facts are loaded after this many lookups. Opening the file counts as some too.
_LOOKUP_BUDGET, _LOOKUPS_PER_TRANSACTION = 5000, 50
_BYTES_PER_LOADED_KEY = 150


class SenderIndex:
    """The facts of the model in `database`. They stay in the file until many have been looked up.

    table: its facts, in a transaction that is open.

    has_rules: whether the model has facts by which a rule can apply.
    authserv_id: the trusted one, or "". After a merge, it is the one that was set last.
    """

    def __init__(self, database: Database, table: FactTable) -> None:
        self._database, self._names = database, table.find_names(_INDEXED_FACTS)
        self.has_rules = not self._names.isdisjoint(_RULE_FACTS)
        self.authserv_id = read_authserv_id(table) if self.has_rules else ""
        self._loaded_keys: set[FactKey] | None = None
        self._lookup_budget = _LOOKUP_BUDGET

    def find_keys(self, keys: Collection[FactKey]) -> set[FactKey]:
        """Return a set that has those of `keys` that the model holds."""
        if self._loaded_keys is not None:
            return self._loaded_keys
        if not (keys := [key for key in keys if key[0] in self._names]):
            return set()
        self._lookup_budget -= len(keys) + _LOOKUPS_PER_TRANSACTION
        with self._database.open_read_transaction() as connection:
            table = FactTable(connection)
            if self._lookup_budget > 0:
                return table.find_keys(keys)
            self._loaded_keys = {(n, value) for n in self._names for value in table.count_values(n)}
        return self._loaded_keys

    def estimate_memory(self) -> int:
        """Return about how many bytes the loaded facts take."""
        return _BYTES_PER_LOADED_KEY * len(self._loaded_keys or ())


def read_authserv_id(table: FactTable) -> str:
    """Return the authserv-id in `table` that was set last, or ""."""
    return next(iter(table.get_values(fact_table.AUTHSERV_ID)), b"").decode(errors="replace")
