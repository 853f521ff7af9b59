"""Printing. Text from messages and file names never reaches a terminal as control codes."""

import json
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TypeVar

import click

from ..formatting import format_class_sizes

Item = TypeVar("Item")

# In terminal columns.
MAX_TOKEN_WIDTH = 36
_ELLIPSIS = "..."
# It makes the character before it an emoji, which takes a second column.
_EMOJI_SELECTOR = "\ufe0f"

# In the order of printing.
_OUTCOME_DESCRIPTIONS = {
    "learned": "learned",
    "forgotten": "forgotten",
    "known": "already known",
    "moved": "relabelled",
    "updated": "tokenized again",
    "reweighted": "reweighted",
    "held": "kept as corrected",
    "conflicting": "left out for having two labels",
    "zero_weight": "left out for a weight of 0",
    "unread": "left out as unread",
    "own_verdict": "left out as spamnb's own verdict",
    "flagged": "left out as flagged junk",
    "unknown": "never learned",
    "sent": "recorded as sent",
}


def escape_control_characters(text: str, keep: str = "") -> str:
    """Return `text` with unprintable characters escaped, except for those in `keep`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def compute_display_width(text: str) -> int:
    """Return the number of terminal columns that `print_line` needs for `text`."""
    encoding = sys.stdout.encoding or "utf-8"
    printed = escape_control_characters(text).encode(encoding, "backslashreplace").decode(encoding)
    return sum(map(_get_character_width, printed))


def _get_character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me"):
        return int(character == _EMOJI_SELECTOR)
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def truncate_text(text: str, max_width: int, keep_end: bool = False) -> str:
    """Return `text`, cut to `max_width` columns with `...` for its end or, if `keep_end`, start."""
    if compute_display_width(text) <= max_width:
        return text
    widths = accumulate(map(compute_display_width, reversed(text) if keep_end else text))
    length = sum(width <= max_width - len(_ELLIPSIS) for width in widths)
    return _ELLIPSIS + text[len(text) - length :] if keep_end else text[:length] + _ELLIPSIS


def print_line(line: str = "") -> None:
    """Write `line` to standard output."""
    sys.stdout.write(escape_control_characters(line) + "\n")


def print_json(value: object) -> None:
    """Write `value` to standard output as one line of JSON."""
    sys.stdout.write(json.dumps(value) + "\n")


def print_table(rows: Sequence[Sequence[str]], indent: str = "", is_numeric: bool = False) -> None:
    """Write `rows` in columns. If `is_numeric`, all but the first are aligned to the right."""
    widths = [max(map(compute_display_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for index, cell in enumerate(map(escape_control_characters, row)):
            padding = " " * (widths[index] - compute_display_width(cell))
            cells.append(padding + cell if is_numeric and index else cell + padding)
        print_line(indent + "  ".join(cells).rstrip())


def print_notice(line: str) -> None:
    """Write `line` to standard error, replacing any progress line."""
    clear_line = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{clear_line}spamnb: {escape_control_characters(line)}", file=sys.stderr)


def print_outcomes(outcomes: Counter[str], class_sizes: dict[str, int], as_json: bool) -> None:
    """Write the `outcomes` of a run, and the model's `class_sizes` after it."""
    if as_json:
        print_json({**outcomes, "messages": class_sizes})
        return
    changes = [
        f"{outcomes[name]:,} {text}"
        for name, text in _OUTCOME_DESCRIPTIONS.items()
        if outcomes[name]
    ]
    summary = ", ".join(changes) or "nothing changed"
    print_line(f"{summary}; the model holds {format_class_sizes(class_sizes)}")


def format_authserv_id_advice(authserv_id: str) -> str:
    """Return the advice to trust `authserv_id`."""
    return (
        f"your mail has Authentication-Results from {authserv_id}; if that is your mail server, "
        f"run `spamnb train --authserv-id {authserv_id}` to catch forged senders"
    )


def track_progress(items: Iterable[Item], label: str) -> Iterator[Item]:
    """Yield `items`, with a progress bar named `label` if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    with click.progressbar(
        items, label=label, file=sys.stderr, show_pos=True, update_min_steps=50
    ) as progress_bar:
        yield from progress_bar
