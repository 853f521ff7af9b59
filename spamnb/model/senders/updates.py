"""Write sent mail, list entries and the trusted authserv-id to a model."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import UsageError
from ...mail.authentication import normalize_authserv_id
from ...mail.senders import SentMessage
from ...storage.fact_table import AUTHSERV_ID, Fact
from ...storage.update import ModelUpdate
from .facts import compute_fact_identity, generate_sent_facts


@dataclass
class SenderUpdate:
    """A change to a model's sender facts.

    sent_messages: are recorded, or confirmed.
    authserv_id: replaces the trusted one, unless it is None. With "", no server is trusted.
    added_entries, removed_entries: pairs of `ALLOW` or `BLOCK`, and a normalized entry.
    """

    sent_messages: Sequence[SentMessage] = ()
    authserv_id: str | None = None
    added_entries: Sequence[tuple[str, str]] = ()
    removed_entries: Sequence[tuple[str, str]] = ()

    def __post_init__(self) -> None:
        name = self.authserv_id
        if name not in (None, "") and not (isinstance(name, str) and normalize_authserv_id(name)):
            raise UsageError(
                f"{name!r:.100} is not an authserv-id; give the first word of your server's "
                "Authentication-Results header, such as mx.example.net"
            )

    @property
    def outcomes(self) -> Counter[str]:
        """The number of `sent` messages, if there are any."""
        return +Counter(sent=len(self.sent_messages))

    def apply(self, update: ModelUpdate) -> None:
        """Make the change in `update`."""
        now = time.time()
        facts = list(generate_sent_facts(self.sent_messages, now))
        for name, entry in self.added_entries:
            facts.append(Fact(name, compute_fact_identity(name, entry), now, entry.encode()))
        for name, entry in self.removed_entries:
            update.remove_facts([compute_fact_identity(name, entry)], [name])
        if self.authserv_id is not None:
            identity = compute_fact_identity(AUTHSERV_ID, "")
            update.remove_facts([identity], [AUTHSERV_ID])
            if self.authserv_id:
                facts.append(Fact(AUTHSERV_ID, identity, now, self.authserv_id.lower().encode()))
        update.add_facts(facts)
