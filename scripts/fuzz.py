"""Feed seeded random inputs to each kernel. Any exception or crash is a fault.

With --sanitize, the kernels are first built with AddressSanitizer in a temporary directory.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import click

ROOT = Path(__file__).parent.parent
# Each call of a target takes this many inputs.
_BATCH_SIZE = 500
_MAX_SEED_BYTES = 3000

_TEXT_PIECES = [
    *" \n\r\t\0\x1b-_=?.,:;'\"()[]/\\@%$!^3aZ9",
    *"é İ ı ß Σ а ก ั ِ 中 ｗ \u0301 \u200b \xad \ufeff \ud800 😀 🇩 \U0010ffff".split(" "),
    *":-) <3 ^_^ --- http:// https:\\\\ www. x.co.uk xn-- %3a// /amp/ aHR0cDovL2E".split(),
]
_MAIL_PIECES = [
    *"From |>From |Subject: |From: |Received: |Content-Type: |X-Spam-Flag: YES|Status: RO".split(
        "|"
    ),
    *"multipart/mixed; boundary=b|message/rfc822|text/html; charset=|utf-16|gbk|utf-7".split("|"),
    *"Content-Transfer-Encoding: base64|Content-Length: 9|name*0*=utf-8''%|=\n|=E9".split("|"),
    *"\n\n|\r\n|\n--b\n|\n--b--\n|\n |=?utf-8?b?|=?x?q?|?=|begin 644 a\n|-----BEGIN ".split("|"),
]
_HTML_PIECES = [
    *"< > </ /> <!-- --> <![CDATA[ <!doctype & &# &#x &amp; &nbsp <a <p> </p> <br> <div".split(),
    *"<table> <td> </table> <font <style> </style> <script> <title> <svg> <textarea> <body".split(),
    *' href=| style="| color=| class=a| hidden|display:none;|height:0;|color:#fff;'.split("|"),
    *"overflow:hidden;|font-size:|rgba(|calc(|-1e9px|!important|.a{|}|@media|/*|*/".split("|"),
]


class InputGenerator:
    """Makes texts from pieces of syntax, and from mutated sample messages, by `seed`."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        paths = [*ROOT.glob("tests/cases/**/*.eml"), *ROOT.glob("corpora/email/*/*")]
        self._messages = [path.read_bytes()[:_MAX_SEED_BYTES] for path in sorted(paths)]

    def make_text(self, extra_pieces: list[str]) -> str:
        length = self.random.choice((0, 1, 3, 10, 30, 100))
        pieces = self.random.choices(_TEXT_PIECES, k=length)
        pieces += self.random.choices(extra_pieces, k=length if extra_pieces else 0)
        return "".join(self.random.sample(pieces, len(pieces)))

    def make_message(self) -> bytes:
        data = bytearray(self.random.choice(self._messages) if self.random.random() < 0.7 else b"")
        for _ in range(self.random.randint(1, 6)):
            start = self.random.randint(0, len(data))
            end = start + self.random.choice((0, 0, 1, 20, _MAX_SEED_BYTES))
            if self.random.random() < 0.2:
                data[start:end] = self.random.randbytes(4)
            else:
                data[start:end] = self.make_text(_MAIL_PIECES)[:200].encode(errors="replace")
        return bytes(data)


def fuzz_texts(generator: InputGenerator) -> None:
    """Run the kernels of words, n-grams, links, matrices and hash tables."""
    from spamnb import Vectorizer
    from spamnb.features.feature_set import FeatureSet

    texts = [generator.make_text([]) for _ in range(_BATCH_SIZE)]
    for name in ("filter", "topics"):
        FeatureSet(name, generator.random.choice(("mail", "text", "simple"))).build_matrix(texts)
    analyzer = generator.random.choice(("word", "char", "char_wb"))
    Vectorizer(analyzer=analyzer, ngram_range=(1, 2)).fit_transform([*texts, "word"])


def fuzz_html(generator: InputGenerator) -> None:
    """Run the HTML engine."""
    from spamnb.mail.message import parse_message

    for _ in range(_BATCH_SIZE):
        html = generator.make_text(_HTML_PIECES)
        parse_message(f"Content-Type: text/html\n\n{html}").get_visibility_variants()


def fuzz_messages(generator: InputGenerator) -> None:
    """Run every kernel from splitting an mbox to scoring and storing its messages."""
    from spamnb import SpamFilter, read_sources

    messages = [generator.make_message() for _ in range(_BATCH_SIZE)]
    with tempfile.NamedTemporaryFile(suffix=".mbox") as mbox:
        # The first message decides whether the file is an mbox.
        for message in (b"Subject: first\n\ntext", *messages):
            mbox.write(b"From a Mon Jan  1 00:00:00 2024\n%b\n\n" % message)
        mbox.flush()
        list(read_sources(mbox.name, warn=lambda warning: None))
    spam_filter = SpamFilter(warn=lambda warning: None)
    spam_filter.learn(messages, ["spam", "ham"] * (_BATCH_SIZE // 2))
    list(spam_filter.classify_many(messages))


TARGETS: dict[str, Callable[[InputGenerator], None]] = {
    "texts": fuzz_texts,
    "html": fuzz_html,
    "messages": fuzz_messages,
}


def run_sanitized(arguments: list[str]) -> int:
    """Build a copy of the package with AddressSanitizer, and run this script on it."""
    with tempfile.TemporaryDirectory() as directory:
        ignored = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(ROOT / "spamnb", Path(directory, "spamnb"), ignore=ignored)
        for name in ("setup.py", "setup.cfg", "README.md"):
            shutil.copy(ROOT / name, directory)
        flags = "-O1 -w -fsanitize=address"
        build = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
        environment = os.environ | {"CFLAGS": flags, "LDFLAGS": flags}
        subprocess.run(build, cwd=directory, env=environment, check=True, stdout=subprocess.DEVNULL)
        runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True)
        environment = os.environ | {
            "LD_PRELOAD": runtime.strip(),
            # Python's own allocator would hide overflows, and it frees little at exit.
            "PYTHONMALLOC": "malloc",
            "ASAN_OPTIONS": "detect_leaks=0",
            "PYTHONPATH": directory,
        }
        return subprocess.run([sys.executable, __file__, *arguments], env=environment).returncode


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(list(TARGETS)), multiple=True, help="Repeatable.")
@click.option("--count", default=1_000_000, help="The number of inputs for each target.")
@click.option("--seed", default=0)
@click.option("--sanitize", is_flag=True, help="Build with AddressSanitizer. It needs GCC.")
def main(only: tuple[str, ...], count: int, seed: int, sanitize: bool) -> None:
    if sanitize:
        sys.exit(run_sanitized([each for each in sys.argv[1:] if each != "--sanitize"]))
    from spamnb.kernels import has_compiled_kernels

    form = "compiled" if has_compiled_kernels() else "uncompiled"
    for name in only or TARGETS:
        generator = InputGenerator(seed)
        for _ in range(count // _BATCH_SIZE):
            TARGETS[name](generator)
        print(f"{name}: {count:,} inputs, {form}", flush=True)


if __name__ == "__main__":
    main()
