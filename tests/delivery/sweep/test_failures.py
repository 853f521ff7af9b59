"""No mail is lost or duplicated by a kill, a disconnect, a renumbering or a concurrent sweep."""

import re
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import count

import pytest

from spamnb.delivery.sweep.state import get_state_path
from spamnb.errors import SourceError
from spamnb.mail.message import GTUBE
from spamnb.sources.imap.address import Address
from tests.imap import Account, Proxy, build_message, get_time_after_grace_period
from tests.support import SPAMNB_EXECUTABLE

HIDDEN_CAPABILITIES = {"move": [], "uidplus": ["MOVE"], "neither": ["MOVE", "UIDPLUS"]}


def create_pending_work(account):
    """Restore one message, report one as spam, and add new mail with two identical spams."""
    account.deliver_messages("spam", "restored")
    account.deliver_messages("ham", "reported")
    account.run_sweep()
    account.move_message("restored", "Junk", "INBOX")
    account.move_message("reported", "INBOX", "Junk")
    account.deliver_messages("ham", "notes")
    # After two atypical corrections this small model is unsure, but GTUBE is always spam.
    account.append_messages("INBOX", *[build_message("duplicate", "spam") + GTUBE.encode()] * 2)
    account.append_messages("INBOX", build_message("deleted", "spam"), flags=r"(\Deleted)")


def assert_work_is_complete(account):
    assert account.list_subjects("INBOX") == ["notes", "restored"]
    assert account.list_subjects("Junk") == ["duplicate", "duplicate", "reported"]
    assert "deleted" in account.list_subjects("INBOX", deleted=True)
    assert account.get_class_sizes() == (21, 21)


def run_interrupted_sweep(account, proxy, should_disconnect):
    proxy.commands, proxy.should_disconnect = [], should_disconnect
    try:
        return account.run_sweep(proxy.format_url(account))
    except SourceError as error:
        assert "connection failed" in str(error)
    finally:
        proxy.should_disconnect = lambda command: False


@contextmanager
def start_sweep_process(*arguments):
    command = [SPAMNB_EXECUTABLE, "sweep", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 45
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
@pytest.mark.parametrize("server_type", HIDDEN_CAPABILITIES)
def test_sweep_resumes_after_a_disconnect_at_every_command(account, server_type):
    def retry_with_later_disconnects():
        for command_count in count(1):
            if run_interrupted_sweep(
                account,
                proxy,
                lambda _, command_count=command_count: len(proxy.commands) == command_count,
            ):
                return command_count

    account.add_samples()
    with Proxy(account.server, HIDDEN_CAPABILITIES[server_type]) as proxy:
        assert retry_with_later_disconnects() > 10
        assert account.get_class_sizes() == (20, 20)
        create_pending_work(account)
        assert retry_with_later_disconnects() > 10
    assert_work_is_complete(account)


def prepare_first_sweep(account):
    account.create_folders("Archive")
    account.append_messages("INBOX", build_message("read", "ham"), flags=r"(\Seen)")
    account.deliver_messages("spam", "unread")
    account.append_messages("Archive", build_message("archived", "ham"))
    account.append_messages("Junk", build_message("filtered", "spam"))


def prepare_later_sweep(account):
    """Give a sweep after the grace period every kind of work."""
    prepare_first_sweep(account)
    account.deliver_messages("ham", "kept", "marked")
    account.append_messages("Junk", build_message("uploaded", "ham"))
    account.add_samples()
    account.run_sweep()
    create_pending_work(account)
    account.add_flags("kept", "INBOX", r"\Seen")
    account.add_flags("marked", "INBOX", "$Junk")
    account.move_message("archived", "Archive", "INBOX")
    account.create_folders("Projects")
    account.move_message("uploaded", "Junk", "Projects")
    account.append_messages(
        "Junk", build_message("missed", "spam") + GTUBE.encode(), flags=r"(\Seen)"
    )
    account.move_message("missed", "Junk", "INBOX")


def clone_account(account):
    """Return a new user with copies of the mail, the model and the state of `account`."""
    clone = Account(account.server, None)
    clone.model = account.model.with_name(f"{clone.user}.db")
    homes = [account.server.get_home_directory(item.user) for item in (account, clone)]
    subprocess.run(["cp", "-a", *homes], check=True)
    if account.model.exists():
        shutil.copy(account.model, clone.model)
        shutil.copy(
            *(get_state_path(item.model, Address.from_url(item.url)) for item in (account, clone))
        )
    return clone


def inject_fault(proxy, fault, command_index):
    """Make `proxy` fail the command at `command_index`, which counts from its next command."""
    proxy.commands = commands = []

    def is_refused(command):
        if fault == "NO until the end" and len(commands) > command_index:
            return command.split()[:2] == commands[command_index].split()[:2]
        return fault == "NO" and len(commands) == command_index + 1

    proxy.override_reply = lambda command: is_refused(command) and "NO [UNAVAILABLE] Try later"
    proxy.should_disconnect = lambda _: fault == "disconnect" and len(commands) == command_index + 1


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["NO", "NO until the end", "disconnect"])
@pytest.mark.parametrize(
    ("prepare_account", "server_type"),
    [(prepare_first_sweep, "move"), *((prepare_later_sweep, name) for name in HIDDEN_CAPABILITIES)],
)
def test_next_sweep_repairs_a_failure_of_each_command(account, prepare_account, server_type, fault):
    def sweep_clone(fault, command_index):
        clone = clone_account(account)
        options = {"url": proxy.format_url(clone), "get_time": get_time_after_grace_period}
        inject_fault(proxy, fault, command_index)
        with suppress(SourceError):
            clone.run_sweep(**options)
        commands = proxy.commands
        if fault:
            assert len(commands) > command_index
            inject_fault(proxy, None, 0)
            clone.run_sweep(**options)
        folders = [
            sorted(clone.fetch_messages(name), key=lambda item: item[1])
            for name in ("INBOX", "Junk")
        ]
        return commands, (folders, clone.export_model())

    prepare_account(account)
    # LOGIN is one line, unlike AUTHENTICATE, so every line that the proxy counts is a command.
    with Proxy(account.server, [*HIDDEN_CAPABILITIES[server_type], "AUTH=PLAIN"]) as proxy:
        commands, expected = sweep_clone(None, 0)
        # The other types of server differ only from the start of the move.
        start = 0 if server_type == "move" else commands.index('SELECT "INBOX"')
        assert len(commands) - start > 5
        for command_index in range(start, len(commands)):
            _, result = sweep_clone(fault, command_index)
            assert result == expected, (command_index, commands[command_index])


@pytest.mark.slow
@pytest.mark.parametrize("renumbered_folders", [[], ["INBOX", "Junk"]], ids=["", "renumbered"])
@pytest.mark.parametrize(
    ("server_type", "last_command"),
    [
        ("move", "SELECT"),
        ("move", "UID MOVE"),
        ("uidplus", "UID COPY"),
        ("uidplus", "UID STORE"),
        ("uidplus", "UID EXPUNGE"),
        ("neither", "UID COPY"),
    ],
)
def test_sweep_resumes_after_a_kill_during_a_move(
    swept_account, server_type, last_command, renumbered_folders
):
    create_pending_work(swept_account)
    with Proxy(swept_account.server, HIDDEN_CAPABILITIES[server_type]) as proxy:
        with start_sweep_process(proxy.format_url(swept_account)) as process:
            proxy.should_disconnect = lambda command: (
                command.startswith(last_command) and not process.kill()
            )
            assert process.wait(60) == -9
        proxy.should_disconnect = lambda command: False
        if last_command != "SELECT":
            wait_until(lambda: "duplicate" in swept_account.list_subjects("Junk"))
        swept_account.renumber_folders(*renumbered_folders)
        swept_account.run_sweep(proxy.format_url(swept_account))
    assert_work_is_complete(swept_account)


def test_restore_after_an_unconfirmed_move_is_detected(swept_account):
    swept_account.deliver_messages("spam", "restored")
    with Proxy(swept_account.server) as proxy:
        assert not run_interrupted_sweep(
            swept_account, proxy, lambda command: command.startswith("UID MOVE")
        )
    swept_account.move_message("restored", "Junk", "INBOX")
    swept_account.run_sweep()
    assert swept_account.list_subjects("INBOX") == ["restored"]
    assert swept_account.get_class_sizes() == (21, 20)


@pytest.mark.slow
@pytest.mark.parametrize("folders", [["INBOX"], ["Junk"], ["INBOX", "Junk"]], ids=str)
def test_changed_uid_validity_repeats_no_work(swept_account, folders):
    create_pending_work(swept_account)
    swept_account.renumber_folders(*folders)
    assert swept_account.run_sweep().classified_count == 3
    assert_work_is_complete(swept_account)
    swept_account.renumber_folders(*folders)
    summary = swept_account.run_sweep()
    assert not (summary.classified_count or summary.trained_counts)
    assert_work_is_complete(swept_account)


def test_uid_validity_change_between_classifying_and_moving(swept_account):
    swept_account.deliver_messages("spam", "offer")
    with Proxy(swept_account.server) as proxy:
        update = ["mailbox", "update", "-u", swept_account.user, "--uid-validity", "7", "INBOX"]
        proxy.override_reply = lambda command: (
            "SELECT" in command and swept_account.server.run_doveadm(*update)
        )
        with pytest.raises(SourceError, match="renumbered"):
            swept_account.run_sweep(proxy.format_url(swept_account))
    assert not proxy.find_commands("MOVE")
    swept_account.run_sweep()
    assert swept_account.list_subjects("Junk") == ["offer"]


def test_full_junk_folder_loses_no_mail(swept_account):
    swept_account.deliver_messages("spam", "offer")
    with Proxy(swept_account.server, ["MOVE"]) as proxy:
        proxy.override_reply = lambda command: "COPY" in command and "NO [OVERQUOTA] Quota exceeded"
        with pytest.raises(SourceError, match="Quota exceeded"):
            swept_account.run_sweep(proxy.format_url(swept_account))
    assert swept_account.list_subjects("INBOX") == ["offer"]
    assert swept_account.run_sweep().moved_count == 1


def test_unreadable_message_does_not_block_others(swept_account):
    swept_account.deliver_messages("spam", "broken", "offer")
    with Proxy(swept_account.server) as proxy:
        proxy.override_reply = lambda command: (
            command.startswith("UID FETCH 21") and "NO Unreadable"
        )
        swept_account.run_sweep(proxy.format_url(swept_account))
    assert swept_account.list_subjects("INBOX") == ["broken"]
    assert swept_account.list_subjects("Junk") == ["offer"]
    assert re.match("cannot read UID 21 in INBOX.*Unreadable", swept_account.notices[0])
    swept_account.run_sweep()
    assert swept_account.list_subjects("Junk") == ["broken", "offer"]


@pytest.mark.parametrize("folder", ["INBOX", "Junk", "Archive"])
def test_message_file_that_the_server_cannot_open_blocks_nothing(swept_account, folder):
    swept_account.create_folders("Archive")
    swept_account.append_messages(folder, build_message("broken", "spam"))
    swept_account.find_message_file("broken").chmod(0)
    for subject in ("first", "second"):
        swept_account.deliver_messages("spam", subject)
        assert swept_account.run_sweep().moved_count == 1
    assert len(swept_account.notices) == 2
    swept_account.find_message_file("broken").chmod(0o600)
    summary = swept_account.run_sweep()
    assert summary.moved_count + summary.trained_counts.total() == 1


@pytest.mark.parametrize("command_name", ["STATUS", "EXAMINE"])
def test_unreadable_folder_blocks_nothing_and_keeps_its_restores(swept_account, command_name):
    swept_account.create_folders("Projects")
    swept_account.deliver_messages("spam", "restored")
    swept_account.run_sweep()
    swept_account.move_message("restored", "Junk", "Projects")
    with Proxy(swept_account.server) as proxy:
        proxy.override_reply = lambda command: (
            command.startswith(f'{command_name} "Projects"') and "NO [NOPERM] Permission denied"
        )
        for subject in ("first", "second"):
            swept_account.deliver_messages("spam", subject)
            assert swept_account.run_sweep(proxy.format_url(swept_account)).moved_count == 1
    assert swept_account.run_sweep().trained_counts == {"ham": 1}


def test_interrupted_move_is_not_repeated_while_its_copy_is_unreadable(swept_account):
    swept_account.deliver_messages("spam", "offer")
    with Proxy(swept_account.server, ["MOVE"]) as proxy:
        assert not run_interrupted_sweep(swept_account, proxy, lambda command: "COPY" in command)
        proxy.override_reply = lambda command: (
            re.match("UID FETCH 21 .*HEADER", command) and "NO [UNAVAILABLE] Try later"
        )
        assert swept_account.run_sweep(proxy.format_url(swept_account)).moved_count == 0
    assert swept_account.run_sweep().moved_count == 1
    assert swept_account.list_subjects("INBOX") == []
    assert swept_account.list_subjects("Junk") == ["offer"]


@pytest.mark.slow
def test_concurrent_sweeps_are_serialized(swept_account):
    create_pending_work(swept_account)
    with Proxy(swept_account.server, HIDDEN_CAPABILITIES["neither"]) as proxy:

        def wait_for_second_login(command):
            if "COPY" in command:
                wait_until(lambda: len(proxy.find_commands("AUTHENTICATE")) == 2)
                time.sleep(0.5)

        proxy.override_reply = wait_for_second_login
        with (
            start_sweep_process(proxy.format_url(swept_account)) as first,
            start_sweep_process(proxy.format_url(swept_account)) as second,
        ):
            assert (first.wait(60), second.wait(60)) == (0, 0)
    assert len(proxy.find_commands("COPY")) == 1
    assert_work_is_complete(swept_account)


@pytest.mark.slow
def test_watch_uses_idle_reconnects_and_stops_on_sigterm(swept_account):
    with (
        Proxy(swept_account.server) as proxy,
        start_sweep_process(proxy.format_url(swept_account), "--watch") as process,
    ):
        wait_until(lambda: proxy.commands[-1:] == ["IDLE"])
        swept_account.deliver_messages("spam", "first")
        wait_until(
            lambda: (
                swept_account.list_subjects("Junk") == ["first"] and proxy.commands[-1] == "IDLE"
            )
        )
        assert len(proxy.find_commands("AUTHENTICATE")) == 1
        proxy.drop_connections()
        swept_account.deliver_messages("spam", "second")
        wait_until(
            lambda: len(swept_account.list_subjects("Junk")) == 2 and proxy.commands[-1] == "IDLE"
        )
        assert swept_account.run_sweep().classified_count == 0
        process.terminate()
        output, errors = process.communicate(timeout=60)
    assert process.returncode == 0
    assert output.count(b"1 new, moved 1 to Junk") == 2
    assert errors.count(b"\n") == 1 and b"trying again in 1 s" in errors
