"""`spamnb sweep`: filter an IMAP account."""

import signal
import sys
from dataclasses import dataclass

import click

from ..delivery.sweep.sweeper import Sweeper, SweepSummary
from ..errors import UsageError
from ..formatting import format_counts
from ..labels.names import HAM, SPAM
from ..mail.headers import decode_header_value
from ..mail.message import parse_message
from ..model.spamfilter import SpamFilter
from ..model.verdict import Verdict
from ..sources.imap.address import Address
from ..sources.imap.folders import INBOX
from ..sources.imap.login import PasswordProvider
from ..sources.imap.session import open_session
from . import options
from .output import format_authserv_id_advice, print_json, print_line, print_notice


@click.command("sweep")
@click.argument("url", metavar="imaps://USER@HOST[:PORT]")
@click.option(
    "--password-command",
    metavar="CMD",
    help="A shell command that prints the password or OAuth2 token.  "
    "[default: $SPAMNB_IMAP_PASSWORD, else a prompt]",
)
@click.option("--watch", is_flag=True, help="Keep running, and sweep as mail arrives.")
@click.option("--dry-run", is_flag=True, help="Print what would be done, and change nothing.")
@click.option(
    "--junk",
    "junk_folder",
    metavar="FOLDER",
    help="The junk folder.  [default: detected by special-use flag or name]",
)
@options.model
@options.base
@options.cutoffs
@options.as_json
def run_sweep(
    url: str,
    password_command: str | None,
    watch: bool,
    dry_run: bool,
    junk_folder: str | None,
    model: str,
    base: str | None,
    spam_cutoff: float | None,
    ham_cutoff: float | None,
    as_json: bool,
) -> None:
    """Filter an IMAP account: move new spam to Junk, and learn from what you move.

    The first run trains on the newest mail in your folders, and moves nothing. No mail is deleted
    or marked as read, and a message that you move out of Junk is never moved again.
    """
    address = Address.from_url(url)
    if address.folder.upper() not in ("", INBOX):
        raise UsageError(
            "sweep filters the inbox, so the URL must not name another folder; see --junk"
        )
    address = address._replace(folder="")
    spam_filter = SpamFilter(
        model, spam_cutoff=spam_cutoff, ham_cutoff=ham_cutoff, base=base, warn=print_notice
    )
    printer = _SweepPrinter(spam_filter, dry_run, as_json)
    sweeper = Sweeper(spam_filter, printer.print_spam, print_notice, junk_folder, dry_run)
    password_provider = PasswordProvider(password_command)
    if watch:
        # SIGTERM from a service manager is the normal way to stop watching.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        sweeper.watch_account(address, password_provider, printer.print_summary)
    with open_session(address, password_provider, print_notice) as session:
        printer.print_summary(sweeper.sweep_account(session))


@dataclass
class _SweepPrinter:
    spam_filter: SpamFilter
    is_dry_run: bool
    as_json: bool
    has_printed_summary: bool = False

    def print_spam(self, content: bytes, verdict: Verdict) -> None:
        message = parse_message(content)
        sender = decode_header_value(message.header.first_values.get("from", "")).strip()
        if self.as_json:
            print_json(
                {
                    "source": verdict.source,
                    "from": sender,
                    "subject": message.subject,
                    "label": verdict.label,
                    "probability": verdict.probability,
                    "reason": verdict.reason,
                }
            )
        else:
            print_line(f"spam  {verdict.probability:.3f}  {sender:.60}  {message.subject:.100}")

    def print_summary(self, summary: SweepSummary) -> None:
        """Print `summary`, unless it is of a repeated sweep that did nothing."""
        has_activity = summary.classified_count or summary.moved_count or summary.trained_counts
        if self.has_printed_summary and not has_activity:
            return
        self.has_printed_summary = True
        class_sizes = self.spam_filter.messages
        if self.as_json:
            print_json(
                {
                    "first_run": summary.is_first_run,
                    "dry_run": self.is_dry_run,
                    "junk": summary.junk_folder,
                    "judged": summary.classified_count,
                    "moved": summary.moved_count,
                    "learned": summary.trained_counts,
                    "sent": summary.sent_count,
                    "messages": class_sizes,
                }
            )
        else:
            activity = self._format_activity(summary)
            print_line(f"{activity}; the model holds {format_counts(class_sizes)}")
        sys.stdout.flush()
        for label, condition in (
            (SPAM, f"{summary.junk_folder} has some"),
            (HAM, "you have read or filed some"),
        ):
            if not (class_sizes.get(label) or self.spam_filter.has_base or self.is_dry_run):
                print_notice(f"the model has no {label} yet, so nothing is moved until {condition}")
        if summary.is_first_run and (authserv_id := self.spam_filter.senders.suggest_authserv_id()):
            print_notice(format_authserv_id_advice(authserv_id))

    def _format_activity(self, summary: SweepSummary) -> str:
        learned, moved = ("would learn", "would move") if self.is_dry_run else ("learned", "moved")
        trained_counts = format_counts(dict(sorted(summary.trained_counts.items())))
        training = f"{learned} {trained_counts or 'nothing'}"
        junk_folder = summary.junk_folder or "a new folder Junk"
        if summary.is_first_run:
            folders = f"{INBOX} and {junk_folder}"
            if summary.personal_folder_count:
                folders = f"{INBOX}, {junk_folder} and {summary.personal_folder_count:,} more"
            return f"first run: {training} from {folders}, and {moved} nothing"
        return (
            f"{summary.classified_count:,} new, "
            f"{moved} {summary.moved_count:,} to {junk_folder}, {training}"
        )
