"""What `info` reports about a model's sender facts."""

from typing import TypedDict

from ...storage import fact_table
from ...storage.fact_table import FactTable
from .index import read_authserv_id


class SenderDescription(TypedDict):
    """The numbers of `sent` messages and of list entries, and the authserv-id."""

    sent: int
    allow: int
    block: int
    authserv_id: str | None
    suggested_authserv_id: str | None


def describe_senders(table: FactTable) -> SenderDescription:
    """Describe the sender facts in `table`."""
    return SenderDescription(
        sent=len(set[bytes]().union(*map(table.get_identities, fact_table.SENT_FACTS))),
        allow=len(table.get_identities(fact_table.ALLOW)),
        block=len(table.get_identities(fact_table.BLOCK)),
        authserv_id=read_authserv_id(table) or None,
        suggested_authserv_id=suggest_authserv_id(table),
    )


def suggest_authserv_id(table: FactTable) -> str | None:
    """Return the commonest authserv-id of the ham in `table`, or None if one is trusted already."""
    counts = {} if read_authserv_id(table) else table.count_values(fact_table.SEEN_AUTHSERV_ID)
    return max(counts, key=counts.__getitem__).decode(errors="replace") if counts else None
