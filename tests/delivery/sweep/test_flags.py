"""How keywords label a message, and how they rank against moves and folders."""

import pytest

from spamnb import SpamFilter
from spamnb.mail.message import GTUBE
from tests.imap import Proxy, build_message, get_time_after_grace_period
from tests.support import run_json, run_spamnb


@pytest.mark.parametrize("is_first_run", [True, False])
def test_keywords_on_arrival_are_labels(account, is_first_run):
    account.add_samples()
    account.create_folders("Archive")
    if not is_first_run:
        account.run_sweep()
    expected_labels = {
        ("INBOX", r"\Seen $Junk"): "spam",
        ("INBOX", "$NotJunk"): "ham",
        ("INBOX", "$Junk $NotJunk"): None,
        ("INBOX", r"\Seen Junk"): None,
        ("Archive", "$junk"): "spam",
        ("Junk", "$NotJunk"): "ham",
        ("Junk", "$Junk $NotJunk"): "spam",
    }
    for index, (folder, flags) in enumerate(expected_labels):
        account.append_messages(folder, build_message(f"notes{index}", "ham"), flags=f"({flags})")
    for options in ({}, {"get_time": get_time_after_grace_period}):
        account.run_sweep(**options)
        labels = [account.get_label(f"notes{index}") for index in range(len(expected_labels))]
        assert labels == list(expected_labels.values())


@pytest.mark.parametrize("hidden_capabilities", [[], ["CONDSTORE"]], ids=str)
@pytest.mark.parametrize("folder", ["INBOX", "Archive", "Junk"])
def test_keywords_set_later_are_labels(account, folder, hidden_capabilities):
    account.create_folders("Archive")
    account.append_messages(folder, build_message("notes", "ham"), flags=r"(\Seen)")
    with Proxy(account.server, hidden_capabilities) as proxy:
        account.run_sweep(url := proxy.format_url(account))
        for keyword, label in [("$Junk", "spam"), ("$NotJunk", "ham"), ("$Junk", "spam")]:
            account.remove_flags("notes", folder, "$Junk $NotJunk")
            account.add_flags("notes", folder, keyword)
            assert account.run_sweep(url).trained_counts == {label: 1}
            assert account.get_label("notes") == label
        proxy.commands.clear()
        assert not account.run_sweep(url).trained_counts
    assert not proxy.find_commands("FETCH")
    assert hidden_capabilities or not proxy.find_commands("EXAMINE.*Archive")
    assert account.list_subjects(folder) == ["notes"]


def test_thunderbird_junk_flag_prevents_learning_as_ham(swept_account):
    swept_account.deliver_messages("ham", "flagged", "cleared")
    swept_account.run_sweep()
    swept_account.add_flags("flagged", "INBOX", r"\Seen Junk")
    swept_account.add_flags("cleared", "INBOX", r"\Seen NonJunk")
    swept_account.run_sweep(get_time=get_time_after_grace_period)
    assert [swept_account.get_label(name) for name in ("flagged", "cleared")] == [None, "ham"]


def test_not_junk_prevents_a_move_unless_junk_is_set_too(swept_account):
    for subject, flags in (("kept", "($NotJunk)"), ("both", "($Junk $NotJunk)"), ("late", None)):
        message = build_message(subject, "spam") + GTUBE.encode()
        swept_account.append_messages("INBOX", message, flags=flags)
    with Proxy(swept_account.server) as proxy:
        proxy.override_reply = lambda command: (
            command.startswith("SELECT") and swept_account.add_flags("late", "INBOX", "$NotJunk")
        )
        assert swept_account.run_sweep(proxy.format_url(swept_account)).moved_count == 1
    swept_account.run_sweep()
    assert swept_account.list_subjects("INBOX") == ["kept", "late"]
    assert swept_account.get_class_sizes() == (22, 20)


@pytest.mark.parametrize(
    ("source", "target", "keyword", "expected_label"),
    [("Junk", "INBOX", "$Junk", "ham"), ("INBOX", "Junk", "$NotJunk", "spam")],
)
def test_move_outranks_a_keyword(account, source, target, keyword, expected_label):
    account.append_messages(source, build_message("notes", "ham"), flags=f"({keyword})")
    account.run_sweep()
    account.move_message("notes", source, target)
    for change_flags in (account.add_flags, account.remove_flags, account.add_flags):
        change_flags("notes", target, keyword)
        account.run_sweep()
        assert account.get_label("notes") == expected_label


def test_keyword_outranks_later_training_on_a_folder(swept_account):
    message = build_message("notes", "ham")
    swept_account.append_messages("INBOX", message, flags="($NotJunk)")
    swept_account.run_sweep()
    assert SpamFilter(swept_account.model).learn([message], "spam", correction=False) == {"held": 1}


def test_own_verdicts_are_not_learned_by_a_first_sweep_or_by_train(account, model):
    account.add_samples()
    filtered = run_spamnb("filter", "--model", model, input=build_message("flagged", "spam")).stdout
    account.append_messages("Junk", filtered)
    account.run_sweep()
    account.deliver_messages("spam", "offer")
    assert account.run_sweep().moved_count == 1
    assert run_json("train", account.url)[0]["messages"] == {"ham": 20, "spam": 20}


def test_model_over_a_base_may_lack_a_class(account, model):
    message = build_message("offer", "spam")
    account.append_messages("Junk", message)
    account.append_messages("INBOX", build_message("notes", "ham"), flags=r"(\Seen)")
    run_spamnb("sweep", account.url, "--base", model)
    SpamFilter(account.model).forget(message)
    assert not account.run_sweep().trained_counts
    account.model.unlink()
    assert run_json("sweep", account.url, "--base", model)[-1]["learned"] == {"ham": 1, "spam": 1}
