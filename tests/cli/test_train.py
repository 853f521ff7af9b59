import pytest

from tests.support import (
    SAMPLE_MAIL_DIRECTORY,
    TABLES,
    run_failing,
    run_json,
    run_spamnb,
    write_files,
)


def test_default_model_is_in_the_user_data_directory(tmp_path):
    run_spamnb("train", SAMPLE_MAIL_DIRECTORY, env={"HOME": str(tmp_path)})
    assert [file.parent.name for file in tmp_path.rglob("model.db")] == ["spamnb"]


def test_directories_and_tables_add_any_classes(tmp_path):
    files = {"sport/1": "goal match", "food/1": "soup bread", "art/1": "paint brush"}
    write_files(tmp_path / "topics", files)
    run_spamnb("train", tmp_path / "topics", "--algorithm", "complement")
    run_spamnb("train", "-", input=b"text,label\nviolin drum,music\npiano,music\n")
    texts = b'{"text": "bread"}\n{"text": "drum"}\n'
    assert [v["label"] for v in run_json("classify", "-", input=texts)] == ["food", "music"]


@pytest.mark.parametrize("algorithm", ["gaussian", "categorical"])
def test_feature_table_is_evaluated_trained_classified_and_forgotten(algorithm):
    iris = TABLES / "iris.csv"
    (result,) = run_json("evaluate", iris, "--algorithm", algorithm, "--holdout", 0.3, "--seed", 0)
    assert result["tests"] == 45 and result["error_rate"] < 0.15
    assert run_json("train", iris, "--algorithm", algorithm)[0]["learned"] == 150
    assert run_json("train", iris)[0]["known"] == 150
    test_table = b"petal_width,petal_length,sepal_width,sepal_length\n0.2,1.45,3.5,5.0\n"
    assert run_json("classify", "-", input=test_table)[0]["label"] == "setosa"
    assert "no column 'sepal length'" in run_failing("classify", TABLES / "marry.csv")
    assert run_json("forget", iris)[0]["forgotten"] == 150


def test_li_hang_table_gives_the_textbook_probability():
    run_spamnb("train", TABLES / "li_hang.csv", "--algorithm", "categorical", "--alpha", 0)
    (verdict,) = run_json("classify", "-", input=b"x1,x2\n2,S\n")
    assert (verdict["label"], verdict["probability"]) == ("-1", pytest.approx(0.75))


def test_settings_that_contradict_the_model_are_refused(model, tmp_path):
    error = run_failing(
        "train", "--model", model, SAMPLE_MAIL_DIRECTORY, "--algorithm", "bernoulli"
    )
    assert "trained with algorithm default, not bernoulli" in error
    run_spamnb("train", SAMPLE_MAIL_DIRECTORY, "--tokenizer", "simple")
    assert "tokenizer auto" in run_failing("merge", model)
    assert "is a model" in run_failing("export", model, "--model", model, status=2)
