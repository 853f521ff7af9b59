import hashlib
import os

import pytest

from spamnb import SpamFilter, SpamnbError
from spamnb.model import users
from spamnb.model.users import UserModels, get_model_filename
from tests.support import HAM, SAMPLE_MAIL_DIRECTORY, SPAM, run_json, run_spamnb

NEWSLETTERS = [
    HAM.replace(b"Notes", b"Garden club, issue %d" % n) + b"Tulips, compost" for n in range(4)
]


def test_three_corrections_change_the_verdict_for_that_user_only(model, tmp_path):
    models, base_contents = UserModels(SpamFilter(model), tmp_path / "users"), model.read_bytes()
    base_verdict = SpamFilter(model).classify(NEWSLETTERS[3])
    assert models.classify(["ann", None], [NEWSLETTERS[3]] * 2) == [base_verdict] * 2
    assert base_verdict.label == "ham" and not (tmp_path / "users").exists()
    for newsletter in NEWSLETTERS[:3]:
        models.get_filter("Ann").learn(newsletter, "spam")
    ann, bob, other = models.classify(["ann", "bob", "ann"], [NEWSLETTERS[3], NEWSLETTERS[3], SPAM])
    assert (ann.label, bob, other.label) == ("spam", base_verdict, "spam")
    assert os.listdir(tmp_path / "users") == ["ann.db"] and model.read_bytes() == base_contents


def test_commands_accept_the_base_option(model, tmp_path):
    options = ["--base", model, "--model", tmp_path / "ann.db"]
    assert run_json("classify", "-", *options, input=NEWSLETTERS[3])[0]["label"] == "ham"
    for newsletter in NEWSLETTERS[:3]:
        run_spamnb("train", "--spam", "-", *options, input=newsletter)
    assert run_spamnb("filter", *options, input=NEWSLETTERS[3]).stdout.startswith(
        b"X-Spam-Flag: YES"
    )
    (explanation,) = run_json("explain", "-", *options, "--top", 999, input=NEWSLETTERS[3])
    assert explanation["label"] == "spam"
    assert {"ham": 0, "spam": 3} in [clue["counts"] for clue in explanation["clues"]]


def test_model_filenames_are_distinct_and_have_no_path_components():
    names = ["../x", "/etc/x", "a/b", "a\\b", "..", ".", "a\0", "é", "a" * 999, "-x", "x", "x.db"]
    filenames = [get_model_filename(name) for name in [*names, get_model_filename("..")[:-3]]]
    assert len(set(filenames)) == len(filenames)
    assert all(
        filename.isascii() and len(filename) < 210 and not {*"/\\\0"} & {*filename}
        for filename in filenames
    )
    assert not any(filename.startswith((".", "-")) for filename in filenames)


@pytest.mark.parametrize(
    ("user", "other_user", "is_shared"),
    [
        ("Kate", "kATE", True),
        ("Jörg", "jöRG", True),
        ("kate", "\u212aate", False),
        ("åke", "\u212bke", False),
        ("östen", "Östen", False),
        ("straße", "STRAẞE", False),
    ],
)
def test_only_ascii_case_is_ignored(model, tmp_path, user, other_user, is_shared):
    models = UserModels(SpamFilter(model), tmp_path / "users")
    models.get_filter(user).learn(SPAM, "ham")
    assert models.get_filter(other_user).messages["ham"] == is_shared


@pytest.mark.parametrize("user", ["Jörg", "Åke", "İpek", "Ольга", "J\udcf6rg", "Ann Lee"])
def test_model_file_that_was_named_by_0_2_is_found(model, tmp_path, user):
    digest = hashlib.sha256(user.lower().encode(errors="backslashreplace")).hexdigest()
    SpamFilter(tmp_path / f"%{digest[:40]}.db", base=model).learn(SPAM, "ham")
    models = UserModels(SpamFilter(model), tmp_path)
    assert models.get_filter(user).messages["ham"] == 1
    assert models.get_filter("\u212bke").messages["ham"] == 0


def test_cache_evicts_the_least_recently_used_filter(model, tmp_path, monkeypatch):
    monkeypatch.setattr(users, "_MAX_CACHE_BYTES", 100_000)
    models = UserModels(SpamFilter(model), tmp_path)
    first = models.get_filter("first")
    assert models.get_filter("first") is first
    models.classify([f"user{n}" for n in range(20)], [SPAM] * 20)
    assert models.get_filter("first") is not first


def test_base_must_be_a_different_calibrated_spam_model(model, tmp_path):
    with pytest.raises(SpamnbError, match="its own base"):
        SpamFilter(model, base=model)
    textbook = SpamFilter(algorithm="multinomial")
    textbook.train(SAMPLE_MAIL_DIRECTORY)
    for base, cause in ((textbook, "a base must be"), (tmp_path / "typo.db", "no model yet")):
        with pytest.raises(SpamnbError, match=cause):
            SpamFilter(tmp_path / "ann.db", base=base).learn(SPAM, "spam")
    assert not (tmp_path / "ann.db").exists()
