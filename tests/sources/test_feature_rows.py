import pytest

from spamnb.errors import SourceError
from spamnb.sources.feature_rows import read_feature_rows
from spamnb.sources.reader import Sources
from tests.support import TABLES, run_json, write_files


@pytest.mark.parametrize(
    "content",
    [
        "width,colour,kind\n1.5,red,a\n2,blue,b\n",
        "Flowers\n\nId;Width;Colour;Kind\n1;1,5;red;a\n2;2;blue;b\n",
        "class,width,colour\na,1.5,red\nb,2,blue\n",
    ],
)
def test_features_and_label_are_read(tmp_path, content):
    records = read_feature_rows(write_files(tmp_path, {"t.csv": content}) / "t.csv")
    assert [(r.values, r.label) for r in records] == [
        ({"width": "1.5", "colour": "red"}, "a"),
        ({"width": "2", "colour": "blue"}, "b"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b,label\n-,-,-\n1,x,p\n2,y,q\n", r"t\.csv:2: the label is empty"),
        ("a,b,label\n1,x,p\n2,q\n3,y,q\n", r"t\.csv:3: 2 cells"),
        ("a,class,target\n1,x,p\n2,y,q\n", "'class' or 'target'"),
        ("a,kind,note\n" + "1,p,ok\n2,q,ok\n" * 3, "'note' holds one value"),
    ],
)
def test_invalid_table_error_names_the_cause(tmp_path, content, cause):
    with pytest.raises(SourceError, match=cause):
        read_feature_rows(write_files(tmp_path, {"t.csv": content}) / "t.csv")


def write_split_table(directory):
    header, *lines = (TABLES / "li_hang.csv").read_text().splitlines(keepends=True)
    files = {f"{n}.csv": header + "".join(lines[n::3]) for n in range(3)}
    return [write_files(directory, files) / name for name in files]


def test_split_table_trains_every_row(tmp_path):
    paths = write_split_table(tmp_path)
    assert run_json("train", *paths, "--algorithm", "categorical")[0]["learned"] == 15
    assert run_json("forget", TABLES / "li_hang.csv")[0]["forgotten"] == 15


def test_table_read_twice_gets_the_same_repeat_numbers(tmp_path):
    paths = write_split_table(tmp_path)
    (tmp_path / "link.csv").symlink_to(paths[1])
    repeats = [row.repeat for row in Sources([*paths, tmp_path / "link.csv"]).read_feature_rows()]
    assert repeats[15:] == repeats[5:10]
    assert any(repeats[15:])


def test_values_and_labels_are_normalized_across_tables(tmp_path):
    files = {"1.csv": "a,b,label\nred,1,Art\nred,2,Art\n", "2.csv": "b,a,label\n1,red.,art\n"}
    rows = read_feature_rows([write_files(tmp_path, files) / name for name in files])
    assert rows[2][1:4] == ({"a": "red", "b": "1"}, "Art", 1)
