"""What a sweep trains on and moves, tested against a real Dovecot."""

import re

import pytest

from spamnb import SpamFilter
from tests.delivery.markers import mark_slow_except_first
from tests.dovecot import PASSWORD, Dovecot
from tests.imap import OLD_INTERNAL_DATE, Account, Proxy, build_message, get_time_after_grace_period
from tests.support import SAMPLE_MAIL_DIRECTORY, run_failing, run_json, run_spamnb


def snapshot_files(directory):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in directory.iterdir()}


def test_first_run_trains_and_second_run_moves_spam(account, tmp_path):
    account.add_samples()
    account.append_messages("INBOX", build_message("reported", "spam"), flags=r"(\Seen)")
    assert run_spamnb("sweep", account.url).stdout.decode() == (
        "first run: learned 21 ham, 20 spam from INBOX and Junk, and moved nothing; "
        "the model holds 21 ham, 20 spam\n"
    )
    assert account.list_subjects("INBOX") == ["reported"]
    account.move_message("reported", "INBOX", "Junk")
    account.deliver_messages("spam", "offer")
    account.deliver_messages("ham", "notes")
    delivered = account.fetch_messages("INBOX")[-2]
    moved, summary = run_spamnb("sweep", account.url).stdout.decode().splitlines()
    assert re.fullmatch(r"spam  [01]\.\d{3}  offer@example.com  offer", moved)
    assert summary == "2 new, moved 1 to Junk, learned 1 spam; the model holds 20 ham, 21 spam"
    assert account.list_subjects("INBOX") == ["notes"]
    assert account.fetch_messages("Junk")[-1] == delivered
    assert not any(
        flags
        for flags, _ in [account.fetch_messages("INBOX")[-1], *account.fetch_messages("Junk")[:20]]
    )
    (state,) = tmp_path.glob("default.db-sweep*")
    assert state.stat().st_mode & 0o777 == 0o600 and b"offer" not in state.read_bytes()
    assert not any(PASSWORD.encode() in content for content, _ in snapshot_files(tmp_path).values())


def test_own_verdicts_are_never_trained_on(swept_account):
    swept_account.deliver_messages("spam", "offer")
    swept_account.deliver_messages("ham", "unread")
    filtered = run_spamnb("filter", input=build_message("flagged", "spam")).stdout
    assert filtered.startswith(b"X-Spam-Flag: YES")
    swept_account.append_messages("Junk", filtered)
    assert swept_account.run_sweep().moved_count == 1
    swept_account.add_flags("offer", "Junk", r"\Seen")
    swept_account.run_sweep(get_time=get_time_after_grace_period)
    assert swept_account.get_class_sizes() == (20, 20)


def test_mail_that_is_read_and_kept_through_the_grace_period_is_ham(swept_account):
    swept_account.create_folders("Projects")
    subjects = ["kept", "filed", "trashed", "deleted", "junked"]
    swept_account.deliver_messages("ham", *subjects)
    swept_account.run_sweep()
    for subject in subjects:
        swept_account.add_flags(
            subject, "INBOX", r"\Seen \Deleted" if subject == "deleted" else r"\Seen"
        )
    for subject, folder in (("filed", "Projects"), ("trashed", "Trash"), ("junked", "Junk")):
        swept_account.move_message(subject, "INBOX", folder)
    assert swept_account.run_sweep().trained_counts == {"spam": 1}
    summary = swept_account.run_sweep(get_time=get_time_after_grace_period)
    assert summary.trained_counts == {"ham": 2}
    assert swept_account.get_class_sizes() == (22, 21)


def move_by_copying(account):
    account.move_message("offer", "Junk", "INBOX", "COPY")
    account.add_flags("offer", "Junk", r"\Deleted")


def move_by_copying_across_sweeps(account):
    account.move_message("offer", "Junk", "INBOX", "COPY")
    assert account.run_sweep().moved_count == 0
    account.add_flags("offer", "Junk", r"\Deleted")


def move_by_uploading(account):
    """Append a copy with an extra header and a different INTERNALDATE, as mbsync does."""
    account.append_messages(
        "INBOX", b"X-TUID: abc\r\n" + account.fetch_messages("Junk")[-1][1], date=OLD_INTERNAL_DATE
    )
    account.add_flags("offer", "Junk", r"\Deleted")


def build_move_via(folder):
    def move_via_folder(account):
        account.move_message("offer", "Junk", folder)
        account.run_sweep()
        assert account.get_class_sizes() == (20 + (folder != "Trash"), 20)
        account.move_message("offer", folder, "INBOX")

    return move_via_folder


@pytest.mark.parametrize(
    "restore_message",
    mark_slow_except_first(
        lambda account: account.move_message("offer", "Junk", "INBOX"),
        move_by_copying,
        move_by_copying_across_sweeps,
        move_by_uploading,
        build_move_via("Trash"),
        build_move_via("Archive"),
    ),
)
def test_restored_mail_is_ham_and_is_never_moved_again(swept_account, restore_message):
    swept_account.deliver_messages("spam", "offer")
    assert swept_account.run_sweep().moved_count == 1
    swept_account.create_folders("Archive")
    restore_message(swept_account)
    assert swept_account.run_sweep().moved_count == 0
    assert swept_account.get_class_sizes() == (21, 20)
    SpamFilter(swept_account.model).forget(swept_account.fetch_messages("INBOX")[-1][1])
    swept_account.renumber_folders("INBOX")
    swept_account.run_sweep()
    assert swept_account.list_subjects("INBOX") == ["offer"]
    assert swept_account.list_subjects("Junk") == []


@pytest.mark.slow
def test_latest_move_by_the_user_determines_the_label(swept_account):
    swept_account.append_messages("Junk", build_message("notes", "ham"))
    for source, target, class_sizes in [
        ("Junk", "INBOX", (21, 20)),
        ("INBOX", "Junk", (20, 21)),
    ] * 2:
        swept_account.run_sweep()
        swept_account.move_message("notes", source, target)
        assert swept_account.run_sweep().moved_count == 0
        assert swept_account.get_class_sizes() == class_sizes


def test_only_moves_by_the_user_are_corrections(swept_account):
    swept_account.append_messages(
        "Junk", build_message("restored", "spam"), build_message("filtered", "spam")
    )
    swept_account.run_sweep()
    swept_account.move_message("restored", "Junk", "INBOX")
    swept_account.run_sweep()
    spam_filter = SpamFilter(swept_account.model)
    from_first_run = swept_account.fetch_messages("Junk")[0][1]
    messages = [
        build_message("restored", "spam"),
        build_message("filtered", "spam"),
        from_first_run,
    ]
    outcomes = spam_filter.learn(messages, ["spam", "ham", "ham"], correction=False)
    assert outcomes == {"held": 1, "moved": 2}


def test_new_account_is_filtered_by_the_base(account, model):
    run_spamnb("sweep", account.url, "--base", model)
    account.deliver_messages("spam", "offer")
    assert run_json("sweep", account.url, "--base", model)[-1]["moved"] == 1


def test_multiclass_model_is_refused(account):
    SpamFilter(account.model).learn(["goal", "soup"], ["sport", "food"])
    assert "classes other than spam and ham" in run_failing("sweep", account.url)


def test_second_delivery_is_not_a_restore(swept_account):
    swept_account.deliver_messages("spam", "offer")
    swept_account.append_messages("INBOX", build_message("bare", "spam"), date=OLD_INTERNAL_DATE)
    swept_account.run_sweep()
    swept_account.move_message("offer", "Junk", "Trash")
    swept_account.deliver_messages("spam", "offer")
    swept_account.append_messages("INBOX", build_message("bare", "spam"))
    assert swept_account.run_sweep().moved_count == 2
    assert swept_account.list_subjects("Junk") == ["bare", "bare", "offer"]
    assert swept_account.get_class_sizes() == (20, 20)


def test_answered_mail_and_possibly_restored_mail_are_not_moved(swept_account):
    swept_account.append_messages("Junk", build_message("restored", "spam"), flags=r"(\Seen)")
    swept_account.move_message("restored", "Junk", "INBOX")
    swept_account.append_messages("INBOX", build_message("answered", "spam"), flags=r"(\Answered)")
    swept_account.deliver_messages("spam", "offer")
    swept_account.run_sweep()
    swept_account.append_messages("INBOX", build_message("read", "spam"), flags=r"(\Seen)")
    swept_account.run_sweep()
    assert swept_account.list_subjects("INBOX") == ["answered", "restored"]
    assert swept_account.list_subjects("Junk") == ["offer", "read"]


def test_renaming_the_junk_folder_restores_nothing(swept_account):
    with swept_account.open_client() as client:
        assert client.rename("Junk", "Oddities")[0] == "OK"
    swept_account.deliver_messages("spam", "offer")
    assert swept_account.run_sweep().moved_count == 1
    swept_account.run_sweep()
    assert swept_account.list_subjects("Junk") == ["offer"]
    assert swept_account.get_class_sizes() == (20, 20)


@pytest.mark.parametrize(
    "hidden_capabilities",
    mark_slow_except_first(["MOVE"], [], ["UIDPLUS"], ["MOVE", "UIDPLUS"]),
    ids=str,
)
def test_deleted_mail_is_not_trained_on_moved_or_expunged(account, hidden_capabilities):
    account.add_samples()
    account.append_messages("Junk", build_message("gone", "spam"), flags=r"(\Deleted)")
    with Proxy(account.server, hidden_capabilities) as proxy:
        account.run_sweep(proxy.format_url(account))
        account.deliver_messages("spam", "deleted", "offer")
        account.add_flags("deleted", "INBOX", r"\Deleted")
        summaries = [account.run_sweep(proxy.format_url(account)) for _ in range(2)]
        assert [summary.moved_count for summary in summaries] == [1, 0]
    assert not proxy.find_commands(r"^(EXPUNGE|CLOSE)|BODY\[")
    assert not any(
        proxy.find_commands({"MOVE": "MOVE", "UIDPLUS": "EXPUNGE"}[name])
        for name in hidden_capabilities
    )
    expected_deleted = ["deleted", "offer"] if len(hidden_capabilities) == 2 else ["deleted"]
    assert account.list_subjects("INBOX") == []
    assert account.list_subjects("INBOX", deleted=True) == expected_deleted
    assert account.list_subjects("Junk") == ["offer"]
    assert account.list_subjects("Junk", deleted=True) == ["gone"]
    assert account.get_class_sizes() == (20, 20)


def test_only_new_messages_are_fetched(swept_account):
    with Proxy(swept_account.server) as proxy:
        swept_account.run_sweep(proxy.format_url(swept_account))
        assert not proxy.find_commands("FETCH|SELECT")
        swept_account.deliver_messages("ham", "notes")
        swept_account.run_sweep(proxy.format_url(swept_account))
    assert {command.split()[2] for command in proxy.find_commands("FETCH")} == {"21"}


def test_large_folder_is_fetched_in_batches(account, monkeypatch):
    monkeypatch.setattr("spamnb.sources.imap.session._MAX_UIDS_PER_SEARCH", 7)
    monkeypatch.setattr("spamnb.sources.imap.session._FETCH_BATCH_BYTES", 1000)
    monkeypatch.setattr("spamnb.delivery.sweep.sweeper._MAX_BATCH_MESSAGES", 3)
    account.add_samples()
    with Proxy(account.server) as proxy:
        summary = account.run_sweep(proxy.format_url(account))
    assert summary.trained_counts == {"ham": 20, "spam": 20}
    assert (
        len(proxy.find_commands("SEARCH UID.*UNDELETED$")) == 6
        and len(proxy.find_commands(r"PEEK\[\]")) > 4
    )
    assert account.get_class_sizes() == (20, 20)


def test_dry_run_changes_nothing(account, tmp_path):
    def take_snapshot():
        return snapshot_files(tmp_path), *map(account.fetch_messages, ("INBOX", "Junk"))

    def run_dry_sweep():
        before = take_snapshot()
        with Proxy(account.server) as proxy:
            lines = run_json("sweep", proxy.format_url(account), "--dry-run")
        assert not proxy.find_commands("^(SELECT|CREATE|UID (STORE|MOVE|COPY|EXPUNGE))")
        assert take_snapshot() == before
        return lines

    account.add_samples()
    assert run_dry_sweep()[0]["learned"] == {"ham": 20, "spam": 20}
    account.run_sweep()
    account.deliver_messages("spam", "offer")
    account.append_messages("Junk", build_message("filtered", "spam"))
    spam, summary = run_dry_sweep()
    assert (spam["subject"], summary["moved"], summary["learned"]) == ("offer", 1, {"spam": 1})
    assert account.run_sweep().moved_count == 1


def test_deleted_model_is_retrained_without_own_verdicts(swept_account):
    swept_account.deliver_messages("spam", "offer", "restored")
    swept_account.run_sweep()
    swept_account.move_message("restored", "Junk", "INBOX")
    swept_account.run_sweep()
    swept_account.model.unlink()
    assert swept_account.run_sweep().moved_count == 0
    assert swept_account.list_subjects("INBOX") == ["restored"]
    assert swept_account.get_class_sizes() == (21, 20)


def test_replaced_model_is_not_retrained(swept_account, tmp_path):
    SpamFilter(tmp_path / "other.db").train(SAMPLE_MAIL_DIRECTORY)
    SpamFilter(tmp_path / "other.db").learn(build_message("extra", "ham"), "ham")
    (tmp_path / "other.db").replace(swept_account.model)
    swept_account.deliver_messages("spam", "offer")
    assert swept_account.run_sweep().moved_count == 1
    assert swept_account.get_class_sizes() == (21, 20)


def test_corrupt_state_is_reported_and_deleting_it_causes_a_first_run(swept_account, tmp_path):
    (state,) = tmp_path.glob("*-sweep*")
    state.write_bytes(b"nonsense" * 1000)
    swept_account.deliver_messages("spam", "offer")
    assert re.search(f"{state}: .*delete it", run_failing("sweep", swept_account.url))
    state.unlink()
    assert swept_account.run_sweep().is_first_run
    assert swept_account.list_subjects("INBOX") == ["offer"]


def test_two_accounts_share_a_model(swept_account):
    other = Account(swept_account.server, swept_account.model)
    assert other.run_sweep().is_first_run
    other.deliver_messages("spam", "offer")
    assert (swept_account.run_sweep().moved_count, other.run_sweep().moved_count) == (0, 1)


def test_nothing_is_moved_until_the_model_has_spam(account):
    account.deliver_messages("ham", "notes")
    assert b"no spam yet" in run_spamnb("sweep", account.url).stderr
    account.deliver_messages("spam", "offer")
    assert account.run_sweep().moved_count == 0


def test_control_characters_in_a_subject_are_escaped(swept_account):
    swept_account.append_messages(
        "INBOX",
        build_message("offer", "spam").replace(b"Subject: ", b"Subject: =?utf-8?q?=1B[2J?="),
    )
    output = run_spamnb("sweep", swept_account.url).stdout
    assert b"moved 1" in output and b"\x1b" not in output


def test_junk_folder_is_detected_or_created(account, monkeypatch):
    folder_settings = "namespace inbox {\n mailbox Held {\n special_use = \\Junk\n }\n}"
    with Dovecot(folders=folder_settings) as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))

        def detect_junk_folder(folders, nonempty_folders=(), **options):
            user = Account(server, account.model)
            user.create_folders(*folders)
            for folder in nonempty_folders:
                user.append_messages(folder, build_message("offer", "spam"))
            with user.open_client() as client:
                before = client.list()
                junk = user.run_sweep(**options).junk_folder
                return junk, client.list() != before

        assert detect_junk_folder(["Held", "Junk"], ["Junk"]) == ("Held", False)
        assert detect_junk_folder(["Junk", "Spam"], ["Spam"]) == ("Spam", False)
        assert detect_junk_folder(["INBOX.Junk E-mail"]) == ("INBOX.Junk E-mail", False)
        assert detect_junk_folder(["&BCEEPwQwBDw-"]) == ("Спам", False)
        result = detect_junk_folder(["Junk", "Rubbish bag"], junk_folder="rubbish bag")
        assert result == ("Rubbish bag", False)
        assert detect_junk_folder(["Projects.Spam"]) == ("Junk", True)
        assert detect_junk_folder([], is_dry_run=True) == ("", False)


@pytest.mark.parametrize(
    ("junk", "status", "expected_error"),
    [("Missing", 1, "no folder Missing"), ("inbox", 2, "cannot be"), ("Trash", 2, "cannot be")],
)
def test_invalid_junk_folder_is_refused(account, junk, status, expected_error):
    assert expected_error in run_failing("sweep", account.url, "--junk", junk, status=status)
