import pytest

from spamnb import SpamnbError, evaluate
from tests.support import SAMPLE_MAIL_DIRECTORY, run_json


def test_repeated_settings_are_compared_in_every_combination():
    options = (
        "--algorithm multinomial --algorithm bernoulli --alpha 1 --alpha 50 --alpha 1 --seed 0"
    )
    (first,) = run_json("evaluate", SAMPLE_MAIL_DIRECTORY, *options.split())
    results = [first, *first["compared"]]
    assert [result["name"] for result in results] == [
        f"{name}, alpha {alpha}" for name in ("multinomial", "bernoulli") for alpha in (1.0, 50.0)
    ]
    for result in results:
        single = evaluate(SAMPLE_MAIL_DIRECTORY, seed=0, **result["settings"])
        assert result["log_loss"]["value"] == pytest.approx(single.log_loss.value)
    combined = evaluate(
        SAMPLE_MAIL_DIRECTORY,
        algorithm="multinomial",
        features=["set", "bag"],
        tokenizer=("mail", "simple"),
    )
    assert len({result.log_loss.value for result in (combined, *combined.compared)}) == 4
    assert combined.name == "multinomial, features set, tokenizer mail"


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"ham_lost": 1}, "from 0 to below 1"),
        ({"ham_lost": [-0.1]}, "from 0 to below 1"),
        ({"seed": -1}, "seed must be"),
        ({"repeats": 0}, "repeats must be"),
        ({"repeats": 2, "online": True}, "repeats must be"),
        ({"repeats": 2, "test": SAMPLE_MAIL_DIRECTORY}, "repeats must be"),
        ({"holdout": 2, "test": SAMPLE_MAIL_DIRECTORY}, "only one of"),
        ({"holdout": 0}, "a count or a fraction"),
        ({"folds": 41}, "folds must be"),
        ({"test": SAMPLE_MAIL_DIRECTORY}, "every training message has a copy"),
        ({"algorithm": ["default", "gaussian"]}, "cannot be compared"),
        ({"algorithm": "gaussian", "online": True}, "cannot be run online"),
    ],
)
def test_invalid_options_raise_a_specific_error(options, expected_message):
    with pytest.raises(SpamnbError, match=expected_message):
        evaluate(SAMPLE_MAIL_DIRECTORY, **options)
