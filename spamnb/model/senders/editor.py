"""Read and change the sender facts of a stored model, each time in one transaction."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ...errors import NoModelError, UsageError
from ...storage.database import Database
from ...storage.fact_table import ALLOW, BLOCK, SENT_FACTS, FactTable
from ...storage.update import ModelUpdate
from .description import suggest_authserv_id
from .entries import find_warnings, normalize_entry
from .updates import SenderUpdate

Result = TypeVar("Result")


@dataclass(frozen=True)
class SenderEditor:
    """The sender facts of the model in `database`, which need not exist yet.

    is_supported: whether the model is a spam filter that parses mail.
    run_update: calls its argument with an update of the model.
    warn: receives a warning about each entry that will not have its full effect.
    """

    database: Database
    is_supported: bool
    run_update: Callable[[Callable[[ModelUpdate], None]], object]
    warn: Callable[[str], None]

    @property
    def has_sent_mail(self) -> bool:
        """Whether any sent mail is recorded."""
        return bool(self._read_table(lambda table: table.find_names(SENT_FACTS)))

    def check_supported(self) -> None:
        """Raise `UsageError` unless sender rules can apply to the model."""
        if not self.is_supported:
            raise UsageError(f"{self.database.name}: sender rules need a spam filter for mail")

    def apply_update(self, update: SenderUpdate) -> Counter[str]:
        """Commit `update`, and return its outcomes."""
        self.check_supported()
        self.run_update(update.apply)
        return update.outcomes

    def edit_list(self, name: str, entries: Sequence[str], remove: bool) -> list[str]:
        """Add `entries` to the list `name` or, with `remove`, remove them. Return the list."""
        entries = list(map(normalize_entry, entries))
        if remove:
            listed = set(self._read_list(name))
            for entry in sorted(set(entries) - listed):
                self.warn(f"{entry} is not in the {name} list")
            if pairs := [(name, entry) for entry in entries if entry in listed]:
                self.apply_update(SenderUpdate(removed_entries=pairs))
        elif entries:
            self.apply_update(SenderUpdate(added_entries=[(name, entry) for entry in entries]))
            for warning in find_warnings(entries, self._read_list(BLOCK) if name == ALLOW else []):
                self.warn(warning)
        return self._read_list(name)

    def suggest_authserv_id(self) -> str | None:
        """Return the commonest authserv-id of the learned ham, unless one is trusted already."""
        return self._read_table(suggest_authserv_id)

    def _read_list(self, name: str) -> list[str]:
        values = self._read_table(lambda table: table.get_values(name)) or ()
        return sorted(value.decode(errors="replace") for value in values)

    def _read_table(self, read: Callable[[FactTable], Result]) -> Result | None:
        try:
            with self.database.open_read_transaction() as connection:
                return read(FactTable(connection))
        except NoModelError:
            return None
