"""The text layout of `explain`."""

import os
import re

import pytest

from spamnb import SpamFilter
from tests.support import SPAM, run_json, run_spamnb, write_files

WEIGHT = re.compile(r"(?<= )[-+]\d+(\.\d\d|e\+\d+)(?=  )")


def measure_width(line):
    return len(line) + len(re.findall("[\u4e00-\u9fff]", line))


def test_token_is_first_and_short_rows_are_whole(model):
    arguments = ["explain", "-", "--model", model]
    (explained,) = run_json(*arguments, input=SPAM)
    lines = run_spamnb(*arguments, input=SPAM).stdout.decode().splitlines()
    assert [re.split(" {2,}", line.strip()) for line in lines[1:-2]] == [
        [
            clue["token"],
            f"{clue['weight']:+.2f}",
            f"{clue['share']:.1%}",
            clue["leans"],
            "{ham} ham, {spam} spam".format(**clue["counts"]),
        ]
        for clue in explained["clues"]
    ]


@pytest.mark.parametrize(
    ("stem", "class_count", "settings", "encoding"),
    [
        ("long_name_" * 20, 2, {}, "utf-8"),
        ("long_name_" * 3, 40, {}, "utf-8"),
        ("退款" * 40, 8, {}, "utf-8"),
        ("退款" * 40, 3, {}, "ascii"),
        ("\x1b\u202e" * 40, 3, {}, "utf-8"),
        ("name", 2, {"algorithm": "multinomial", "alpha": 0}, "utf-8"),
    ],
    ids=["long names", "many classes", "wide", "ASCII terminal", "escapes", "infinite score"],
)
def test_lines_fit_120_columns_and_weights_align(tmp_path, stem, class_count, settings, encoding):
    texts = [f"{'x' * 25}{n} {'y' * 25} 请尽快退款 {'ж' * 20} shared" for n in range(class_count)]
    labels = [f"{stem}{n}" for n in range(class_count)]
    SpamFilter(tmp_path / "default.db", **settings).learn(texts * 3, labels * 3)
    path = write_files(tmp_path / ("目录" * 35), {"new.txt": texts[0]}) / "new.txt"
    options = {"env": os.environ | {"PYTHONIOENCODING": encoding}} if encoding == "ascii" else {}
    verdict, *rows = (
        run_spamnb("explain", path, "--top", 99, **options).stdout.decode().splitlines()
    )
    assert verdict.endswith("/new.txt") and len(rows) > 2
    assert max(map(measure_width, [verdict, *rows])) <= 120
    assert len({measure_width(row[: WEIGHT.search(row).end()]) for row in rows}) == 1
    assert run_json("explain", path)[0]["label"] == labels[0]
