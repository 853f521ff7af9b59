"""The entries of the allow and block lists."""

from collections.abc import Iterator, Sequence

from ...errors import UsageError
from ...mail.addresses import get_domain, parse_mailbox
from .rules import is_within_organization, list_candidate_entries


def normalize_entry(entry: object) -> str:
    """Return an `entry` as an address or `@DOMAIN` in normal form, or raise `UsageError`."""
    if isinstance(entry, str) and entry.isprintable() and "*" not in entry:
        if not entry.startswith("@"):
            if address := parse_mailbox(entry):
                return address
        elif (address := parse_mailbox(f"postmaster{entry}")) and "." in get_domain(address):
            return f"@{get_domain(address)}"
    raise UsageError(
        f"{entry!r:.100} is neither an address nor a domain; write noor@example.org or @example.org"
    )


def find_warnings(entries: Sequence[str], blocked_entries: Sequence[str]) -> Iterator[str]:
    """Yield why any of the new `entries` has less effect than the user may expect."""
    blocked = set(blocked_entries)
    for entry in entries:
        if entry.startswith("@") and not is_within_organization(entry, f"@sub.{entry[1:]}"):
            yield f"{entry} is a public suffix, so it does not cover the domains under it"
        for other in sorted(blocked.intersection(list_candidate_entries(entry))):
            if is_within_organization(other, entry):
                yield f"{entry} stays blocked until you run `spamnb block --remove {other}`"
