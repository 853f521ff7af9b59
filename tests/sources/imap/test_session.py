import re

import pytest

from spamnb import SpamFilter, read_sources
from spamnb.sources.imap.login import PASSWORD_VARIABLE
from tests.dovecot import PASSWORD, Dovecot
from tests.imap import Account, Proxy, build_message
from tests.support import run_json, run_spamnb


def test_account_is_a_read_only_source(account, monkeypatch):
    account.add_samples()
    account.append_messages("INBOX", build_message("deleted", "spam"), flags=r"(\Deleted)")
    with Proxy(account.server) as proxy:
        assert SpamFilter().train(proxy.format_url(account))["learned"] == 40
    assert not proxy.find_commands(r"SELECT|STORE|EXPUNGE|CLOSE|BODY\[")
    account.create_folders("Trash.Odd ones")
    account.append_messages("Trash.Odd ones", build_message("odd", "spam"))
    (odd,) = read_sources(spam=f"{account.url}/trash.odd%20ones")
    assert (odd.source, odd.label) == (f"{account.url}/Trash.Odd ones/;UID=1", "spam")
    monkeypatch.delenv(PASSWORD_VARIABLE)
    source = [account.url, "--password-command", f"echo {PASSWORD}"]
    assert run_json("train", *source)[0]["messages"] == {"ham": 20, "spam": 20}
    assert b"20 ham, 20 spam" in run_spamnb("evaluate", *source).stderr
    assert not any(flags for flags, _ in account.fetch_messages("Junk"))


@pytest.mark.parametrize("command_name", ["sweep", "train"])
def test_each_alert_is_shown_once_and_escaped(account, command_name):
    account.add_samples()
    account.append_messages("Junk", build_message("forged", "spam") + b"* OK [ALERT] Forged\n")
    with Proxy(account.server) as proxy:
        proxy.rewrite_command = lambda command: (
            command,
            "[ALERT] Full \x1b[2J " * ("LIST" in command),
        )
        proxy.override_reply = lambda command: (
            command.startswith("ID ") and "OK Done" + "\r\n* NO [alert] Maintenance at noon" * 2
        )
        errors = run_spamnb(command_name, proxy.format_url(account)).stderr.decode()
    alerts = re.findall("alert from the server: (.*)", errors)
    assert len(alerts) == 2
    assert alerts[0] == "Maintenance at noon" and alerts[1].startswith(r"Full \x1b[2J")


@pytest.mark.parametrize("reports_lowest_uid", [True, False])
def test_message_limit_skips_no_mail(account, reports_lowest_uid):
    limit = 3

    def truncate_search(command):
        match = re.match(r"UID SEARCH UID (\d+):(\d+)(.*)", command)
        if not match or int(match[2]) - int(match[1]) < limit:
            return command, ""
        lowest_uid = int(match[2]) - limit + 1
        code = f"[MESSAGELIMIT {limit}{f' {lowest_uid}' * reports_lowest_uid}] "
        return f"UID SEARCH UID {lowest_uid}:{match[2]}{match[3]}", code

    account.add_samples()
    with Proxy(account.server, added_capabilities=[f"MESSAGELIMIT={limit}"]) as proxy:
        proxy.rewrite_command = truncate_search
        assert account.run_sweep(proxy.format_url(account)).trained_counts.total() == 40
        account.deliver_messages("spam", *(f"offer{index}" for index in range(7)))
        assert account.run_sweep(proxy.format_url(account)).moved_count == 7
    assert account.list_subjects("INBOX") == []
    uid_sets = [command.split()[2] for command in proxy.find_commands("^UID (FETCH|MOVE)")]
    assert max(len(uid_set.split(",")) for uid_set in uid_sets) == limit


def test_fetch_that_exceeds_an_unadvertised_limit_is_repeated(account):
    account.add_samples()
    with Proxy(account.server) as proxy:

        def truncate_fetch(command):
            truncated = re.sub(r"^UID FETCH [\d,]+,((?:\d+,){4}\d+ )", r"UID FETCH \1", command)
            return truncated, "[MESSAGELIMIT 5] " * (truncated != command)

        proxy.rewrite_command = truncate_fetch
        assert len(list(read_sources(proxy.format_url(account)))) == 40


def test_unreadable_message_is_reported_and_the_others_are_read(account):
    account.add_samples()
    account.deliver_messages("spam", "broken")
    account.find_message_file("broken").chmod(0)
    warnings = []
    assert len(list(read_sources(account.url, warn=warnings.append))) == 40
    assert len(warnings) == 1 and "cannot read UID 21 in INBOX" in warnings[0]


def train_account(account, command_name, url):
    run_spamnb(command_name, url)
    return account.get_class_sizes()


@pytest.mark.parametrize("command_name", ["sweep", "train"])
def test_ham_comes_from_personal_folders_only(account, monkeypatch, command_name):
    settings = """
    namespace inbox {
      separator = /
      mailbox Everything {
        special_use = \\All
      }
    }
    """
    for prefix, namespace_type in (("Team", "public"), ("Virtual", "private")):
        settings += f"namespace {prefix} {{\n type = {namespace_type}\n prefix = {prefix}/\n"
        settings += f" separator = /\n location = maildir:~/{prefix}\n}}\n"
    with Dovecot(settings) as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
        account = Account(server, account.model)
        personal = ["Archive", "Archive/2024", "Teamwork", "INBOX/Lists"]
        other = ["Team/News", "Virtual/Unread", "Everything", "Sent", "Trash/Old", "Spam research"]
        account.create_folders(*personal, *other)
        for index, folder in enumerate(personal + other):
            account.append_messages(folder, build_message(f"notes{index}", "ham"))
        account.deliver_messages("spam", "unread")
        account.append_messages("Junk", build_message("offer", "spam"))
        assert train_account(account, command_name, account.url) == (len(personal), 1)
        assert all(account.get_label(f"notes{index}") for index in range(len(personal)))


@pytest.mark.parametrize("command_name", ["sweep", "train"])
def test_gmail_archive_is_the_unlabelled_part_of_all_mail(account, monkeypatch, command_name):
    with Dovecot("namespace inbox {\n mailbox All {\n special_use = \\All\n }\n}") as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
        account = Account(server, account.model)
        account.create_folders("All")
        account.append_messages(
            "All", *(build_message(name, "ham") for name in ("archived", "sent"))
        )
        with Proxy(server, added_capabilities=["X-GM-EXT-1"]) as proxy:
            query = 'X-GM-RAW "has:nouserlabels -in:inbox -in:sent -in:drafts -in:chats"'
            proxy.rewrite_command = lambda command: (command.replace(query, "FROM archived"), "")
            assert train_account(account, command_name, proxy.format_url(account)) == (1, 0)
        assert account.get_label("archived") == "ham"
