"""Measure whether hidden-text obfuscation changes a message's verdict.

A model is trained on BENCH/spamassassin, except for 200 spam and 200 ham messages. The text of
each of those is then classified in a plain message, and in each obfuscated form. The visible text
is always the message's own; the hidden text consists of words that are common in ham.
"""

import html
import json
import random
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import click
from corpus import find_common_words
from reporting import print_table

from spamnb import SpamFilter

CASE_DIRECTORY = Path(__file__).parent.parent / "tests/cases"
LABELS = ("spam", "ham")
HELD_OUT_COUNT = 200
DECOY_WORD_COUNT = 200

_HEADER_FIELD = re.compile(rb"(?m)^[!-9;-~]+:.*\n(?:[ \t].*\n)*")

# Takes the visible text and the decoy text, and returns the MIME header fields and the body.
BodyBuilder = Callable[[str, str], str]


class HeldOutMessage(NamedTuple):
    """A message's header without its MIME fields, its visible text, and the text to hide."""

    header: bytes
    text: str
    decoy: str


class ObfuscationGroup(NamedTuple):
    """A row of the report: obfuscations by name, and the plain form that they are compared with."""

    title: str
    obfuscations: dict[str, BodyBuilder]
    control: BodyBuilder


def _format_part(subtype: str, content: str) -> str:
    return f"Content-Type: text/{subtype}; charset=utf-8\n\n{content}\n"


def _format_multipart(subtype: str, *parts: str) -> str:
    body = "".join(f"--=_boundary\n{part}" for part in parts)
    return f'Content-Type: multipart/{subtype}; boundary="=_boundary"\n\n{body}--=_boundary--\n'


def _build_plain_text(text: str, decoy: str) -> str:
    return _format_part("plain", text)


def _build_plain_html(text: str, decoy: str) -> str:
    return _format_part("html", f"<p>{html.escape(text)}")


def _build_filter_report(text: str, decoy: str) -> str:
    original = f"From: a@example.org\nTo: b@example.org\nSubject: Re: notes\n\n{decoy}\n"
    attachment = f"Content-Type: message/rfc822; x-spam-type=original\n\n{original}"
    return _format_multipart("mixed", _format_part("plain", text), attachment)


def _build_transparent_decoy(text: str, decoy: str) -> str:
    hidden = f'<div style="color:rgba(0,0,0,0)">{decoy}</div>'
    return _format_part("html", f'{hidden}<div style="left:-9999px">{html.escape(text)}</div>')


def _build_alternative(text: str, decoy: str) -> str:
    parts = _format_part("plain", decoy), _build_plain_html(text, decoy)
    return _format_multipart("alternative", *parts)


def _fill_template(template: str, is_visible: bool, text: str, decoy: str) -> str:
    """Put `text` in the template's placeholder if that `is_visible`, and otherwise `decoy`."""
    if is_visible:
        return _format_part("html", template.replace("{text}", html.escape(text)))
    heading = f'<h1 style="color:#111">{html.escape(text)}</h1>'
    return _format_part("html", heading + template.replace("{text}", decoy))


def list_obfuscation_groups() -> Iterator[ObfuscationGroup]:
    for title, obfuscation, control in (
        ("A filter's report with ham attached", _build_filter_report, _build_plain_text),
        ("`left:-9999px` beside transparent words", _build_transparent_decoy, _build_plain_html),
        ("Ham words in the plain part of an alternative", _build_alternative, _build_plain_html),
    ):
        yield ObfuscationGroup(title, {"": obfuscation}, control)
    for file_name in ("visibility.json", "visibility_more.json"):
        obfuscations = {
            name: partial(_fill_template, case["html"], case["shown"])
            for name, case in json.loads((CASE_DIRECTORY / file_name).read_bytes()).items()
        }
        title = f"The worst of {len(obfuscations)} pages in {file_name}"
        yield ObfuscationGroup(title, obfuscations, _build_plain_html)


def _read_visible_texts(directory: Path) -> dict[Path, str]:
    command = [sys.executable, "-m", "spamnb", "inspect", "--json", directory]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return {Path(r["source"]): r["text"] for r in map(json.loads, output.splitlines())}


def _read_non_mime_header(path: Path) -> bytes:
    header = path.read_bytes().replace(b"\r\n", b"\n").partition(b"\n\n")[0] + b"\n"
    fields = _HEADER_FIELD.findall(header)
    return b"".join(field for field in fields if not field.lower().startswith(b"content-"))


def _split_and_train(directory: Path) -> tuple[SpamFilter, dict[str, list[HeldOutMessage]]]:
    """Return a trained filter, and the held-out messages by label."""
    generator, spam_filter = random.Random(0), SpamFilter()
    texts, held_out, training = _read_visible_texts(directory), {}, {}
    for label in LABELS:
        paths = sorted((directory / label).iterdir())
        generator.shuffle(paths)
        held_out[label], training[label] = paths[:HELD_OUT_COUNT], paths[HELD_OUT_COUNT:]
        spam_filter.learn([path.read_bytes() for path in training[label]], label)
    ham_words = find_common_words(
        filter(str.isalpha, texts[path].lower().split()) for path in training["ham"]
    )

    def prepare_message(path: Path) -> HeldOutMessage:
        decoy = " ".join(generator.sample(ham_words, DECOY_WORD_COUNT))
        return HeldOutMessage(_read_non_mime_header(path), texts[path], decoy)

    return spam_filter, {label: list(map(prepare_message, held_out[label])) for label in LABELS}


def print_report(bench: Path) -> None:
    """Print the worst result in each group of obfuscations, on `bench / "spamassassin"`."""
    spam_filter, held_out = _split_and_train(bench / "spamassassin")

    @cache
    def count_correct(build_body: BodyBuilder, label: str) -> int:
        messages = [m.header + build_body(m.text, m.decoy).encode() for m in held_out[label]]
        return sum(verdict.label == label for verdict in spam_filter.classify_many(messages))

    def format_worst_result(group: ObfuscationGroup, label: str) -> str:
        counts = {name: count_correct(build, label) for name, build in group.obfuscations.items()}
        name, count = min(counts.items(), key=lambda item: item[1])
        control_count = count_correct(group.control, label)
        return f"{count} of {control_count}, {count / control_count:.0%}" + (name and f" ({name})")

    print_table(
        f"dressing: correct verdicts on {HELD_OUT_COUNT} messages of each class, with obfuscation "
        "and without",
        ("Obfuscation", "Spam", "Ham"),
        (
            [group.title, *(format_worst_result(group, label) for label in LABELS)]
            for group in list_obfuscation_groups()
        ),
    )


@click.command(help=__doc__)
@click.argument("bench", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(bench: Path) -> None:
    print_report(bench)


if __name__ == "__main__":
    main()
