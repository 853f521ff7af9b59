"""The Dovecot recipe, as the manual gives it, on a real Dovecot."""

import os
import pwd
import shutil
import subprocess
import time
from contextlib import contextmanager
from itertools import count

import pytest

from spamnb import SpamFilter
from spamnb.mail.verdict_headers import has_own_spam_verdict
from tests.delivery.markers import mark_slow_except_first
from tests.delivery.newsletter import build_newsletter
from tests.delivery.recipes import install_recipe, read_recipe
from tests.dovecot import STANDARD_FOLDERS, Dovecot
from tests.support import (
    HAM,
    SPAM,
    SPAMNB_EXECUTABLE,
    build_mbox,
    find_program,
    generate_messages,
    run_spamnb,
)

# The mail user may be unable to reach the Python that runs the tests, so Dovecot starts the
# training script as the user who runs them.
RUN_AS_TEST_USER = f"""
plugin {{
  sieve_pipe_socket_dir = .
}}
service spamnb-learn {{
  executable = script SERVER_DIRECTORY/sieve/spamnb-learn
  user = {pwd.getpwuid(os.geteuid()).pw_name}
  unix_listener spamnb-learn {{
    mode = 0666
  }}
}}
"""
# A trash folder that only its special-use flag identifies.
FLAGGED_TRASH = "namespace inbox {\n mailbox Oubliette {\n special_use = \\Trash\n }\n}\n"
INITIAL_CLASS_SIZES = {"ham": 20, "spam": 20}
_user_numbers = count()


@pytest.fixture(scope="module")
def dovecot():
    find_program("sievec")
    # Dovecot skips the second file's script until a test installs it.
    settings = RUN_AS_TEST_USER + "".join(
        read_recipe(name, {"/etc/dovecot": "SERVER_DIRECTORY"})
        for name in ("90-spamnb.conf", "91-spamnb-users.conf")
    )
    with Dovecot(settings, STANDARD_FOLDERS + FLAGGED_TRASH) as server:
        yield server


def install_rules(dovecot, path_replacements, *per_user_recipes):
    directory = dovecot.directory / "sieve"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for name in ("junk.sieve", "learn-spam.sieve", "learn-ham.sieve", "spamnb-learn"):
        install_recipe(name, directory / name, path_replacements)
    for name in per_user_recipes:
        install_recipe(f"{name}, for each user", directory / name, path_replacements)
    subprocess.run(["sievec", "-c", dovecot.configuration, directory], check=True)


class Account:
    def __init__(self, dovecot):
        self._dovecot, self.name = dovecot, f"user{next(_user_numbers)}@example.com"
        self.maildir = dovecot.get_home_directory(self.name) / "Maildir"

    def deliver_messages(self, *messages):
        self._dovecot.deliver_messages(self.name, *messages)

    def install_own_rules(self, replacements=()):
        self.fetch_messages("INBOX")  # Logging in creates the home directory.
        install_recipe(".dovecot.sieve", self.maildir.with_name(".dovecot.sieve"), replacements)

    def fetch_messages(self, folder):
        with self._dovecot.open_imap_client(self.name) as client:
            if client.select(f'"{folder}"')[1] == [b"0"]:
                return []
            return [part[1] for part in client.fetch("1:*", "BODY.PEEK[]")[1] if part != b")"]

    def mark_inbox_seen(self):
        with self._dovecot.open_imap_client(self.name) as client:
            client.select("INBOX")
            client.store("1:*", "+FLAGS", r"(\Seen)")

    def move_last_message(self, source, target, use_copy=False):
        """With `use_copy`, copy the message and flag it as deleted, as older clients do."""
        with self._dovecot.open_imap_client(self.name) as client:
            client.create(f'"{target}"')
            client.select(f'"{source}"')
            assert client.uid("COPY" if use_copy else "MOVE", "*", f'"{target}"')[0] == "OK"
            if use_copy:
                client.uid("STORE", "*", "+FLAGS", r"(\Seen \Deleted)")


@pytest.fixture
def account(dovecot, model):
    install_rules(dovecot, {"/var/lib/spamnb": model.parent})
    log_offset = len(dovecot.read_log())
    yield Account(dovecot)
    assert "Error" not in dovecot.read_log()[log_offset:]


def test_flagged_spam_is_delivered_to_junk_without_training(account, model):
    account.deliver_messages(
        *(run_spamnb("filter", "--model", model, input=raw).stdout for raw in (SPAM, HAM))
    )
    (junk_message,) = account.fetch_messages("Junk")
    (inbox_message,) = account.fetch_messages("INBOX")
    assert b"cash prize" in junk_message and b"the meeting" in inbox_message
    assert SpamFilter(model).messages == INITIAL_CLASS_SIZES


def test_own_rule_keeps_a_sender_out_of_junk(account):
    account.install_own_rules()
    for sender in (b"shop", b"other"):
        account.deliver_messages(b"X-Spam-Flag: YES\nFrom: %b@example.com\n" % sender + SPAM)
    (inbox_message,), (junk_message,) = map(account.fetch_messages, ("INBOX", "Junk"))
    assert b"From: shop" in inbox_message and b"From: other" in junk_message


@pytest.mark.slow
def test_keep_passes_a_message_on_to_the_junk_rule(account):
    account.install_own_rules({'fileinto "INBOX"': "keep"})
    account.deliver_messages(b"X-Spam-Flag: YES\nFrom: shop@example.com\n" + SPAM)
    assert account.fetch_messages("Junk") and not account.fetch_messages("INBOX")


@pytest.mark.parametrize(
    "target", mark_slow_except_first("INBOX", "Archive", "Projects.Gr&APw-n", "-rf; $(x) 'y'")
)
def test_move_to_junk_trains_spam_and_move_back_trains_ham(account, model, target):
    account.deliver_messages(HAM)
    account.move_last_message("INBOX", "Junk")
    assert SpamFilter(model).messages == {"ham": 20, "spam": 21}
    account.move_last_message("Junk", target)
    assert SpamFilter(model).messages == {"ham": 21, "spam": 20}


@pytest.mark.parametrize(
    "target",
    mark_slow_except_first(
        *("Trash", "Papierkorb", "INBOX.Trash", "Deleted Items", "Trash.2024", "Oubliette"),
        *("Gel&APY-schte Elemente", "&BBoEPgRABDcEOAQ9BDA-", "Spam", "INBOX.Spam", "Junk.old"),
        *("Courrier ind&AOk-sirable", "Spamverdacht", "maybe spam"),
    ),
)
def test_move_from_junk_to_trash_or_junk_does_not_train_ham(account, model, target):
    account.deliver_messages(b"X-Spam-Flag: YES\n" + SPAM)
    account.move_last_message("Junk", target)
    assert len(account.fetch_messages(target)) == 1
    assert SpamFilter(model).messages["ham"] == 20


@pytest.mark.slow
def test_bounce_that_quotes_a_message_is_one_training_example(account, model):
    header = b"Received: by example.com\nFrom: a@example.com\nDate: 4 Mar 2025 09:15:00 +0000\n"
    header += b"Message-ID: <%d@example.com>\n"
    account.deliver_messages(
        header % 1 + b"Subject: failure notice\n\nA copy:\n\n" + header % 2 + SPAM
    )
    account.move_last_message("INBOX", "Junk")
    assert SpamFilter(model).messages == {"ham": 20, "spam": 21}


@pytest.mark.slow
def test_training_skips_the_deleted_copy_that_a_move_leaves(account, model, tmp_path):
    account.deliver_messages(HAM, SPAM)
    account.mark_inbox_seen()
    account.move_last_message("INBOX", "Junk", use_copy=True)
    assert len(list(account.maildir.glob("cur/*:2,ST"))) == 1
    for path, before in ((model, 20), (tmp_path / "new.db", 0)):
        run_spamnb("train", "--model", path, account.maildir)
        assert SpamFilter(path).messages == {"ham": before + 1, "spam": before + 1}


@pytest.mark.slow
def test_correction_persists_while_the_message_is_in_the_inbox(account, model):
    account.deliver_messages(HAM, SPAM)
    account.mark_inbox_seen()
    run_spamnb("train", "--model", model, account.maildir)
    assert SpamFilter(model).messages == {"ham": 22, "spam": 20}
    run_spamnb("train", "--model", model, "--spam", "-", input=account.fetch_messages("INBOX")[1])
    run_spamnb("train", "--model", model, account.maildir)
    assert SpamFilter(model).messages == {"ham": 21, "spam": 21}


@contextmanager
def run_in_background(*arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([SPAMNB_EXECUTABLE, *map(str, arguments)], **pipes) as process:
        yield process
        assert process.poll() is None, "the process exited before the correction was committed"
        process.communicate()
        assert process.returncode == 0


def assert_correction_commits_in_time(account, model):
    """Dovecot kills the training script after 10 seconds. A correction must take under 4."""
    before = SpamFilter(model).messages["spam"]
    account.deliver_messages(SPAM + account.name.encode())
    start_time = time.monotonic()
    account.move_last_message("INBOX", "Junk")
    assert time.monotonic() - start_time < 4
    assert SpamFilter(model).messages["spam"] == before + 1


@pytest.mark.slow
def test_correction_commits_while_training_waits_on_a_pipe(account, model):
    with run_in_background("train", "--model", model, "--jobs", 1, "--ham", "-") as training:
        training.stdin.write(build_mbox(*generate_messages(6000, words=200)))
        training.stdin.flush()
        assert_correction_commits_in_time(account, model)
    assert SpamFilter(model).messages == {"ham": 6020, "spam": 21}


@pytest.mark.slow
def test_corrections_commit_throughout_bulk_training(dovecot, account, model, tmp_path):
    (tmp_path / "mbox").write_bytes(build_mbox(*generate_messages(20_000, words=100)))
    correction_count = 0
    command = [
        SPAMNB_EXECUTABLE,
        "train",
        "--model",
        model,
        "--jobs",
        "1",
        "--ham",
        tmp_path / "mbox",
    ]
    with subprocess.Popen(command) as training:
        while training.poll() is None:
            assert_correction_commits_in_time(Account(dovecot), model)
            correction_count += 1
    assert correction_count
    assert SpamFilter(model).messages == {"ham": 20_020, "spam": 20 + correction_count}


@pytest.mark.slow
def test_correction_commits_while_an_export_is_blocked(account, model):
    SpamFilter(model).learn(generate_messages(1000), "ham")
    with run_in_background("export", "--model", model, "-") as export:
        assert export.stdout.read(1)
        assert_correction_commits_in_time(account, model)


@pytest.mark.slow
def test_per_user_models(dovecot, model, start_server):
    find_program("spamc")
    users_directory = model.parent / "users"
    users_directory.mkdir()
    server = start_server(model, "--users", users_directory, "--socket-mode", 666)
    path_replacements = {"/var/lib/spamnb": model.parent, "/run/spamnb/socket": server.address}
    install_rules(dovecot, path_replacements, "check.sieve", "spamnb-learn", "spamnb-check")
    ann, bob = Account(dovecot), Account(dovecot)
    for issue in range(3):
        ann.deliver_messages(build_newsletter(issue))
        if ann.fetch_messages("INBOX"):
            ann.move_last_message("INBOX", "Junk")
    assert [file.name for file in users_directory.glob("*.db")] == [f"{ann.name}.db"]
    assert SpamFilter(model).messages == INITIAL_CLASS_SIZES
    for account in (ann, bob):
        account.deliver_messages(build_newsletter(3))
    assert not ann.fetch_messages("INBOX") and not bob.fetch_messages("Junk")
    assert b"X-Spam-Status: No" in bob.fetch_messages("INBOX")[0]
    assert has_own_spam_verdict(ann.fetch_messages("Junk")[-1])
    ann.install_own_rules()
    ann.deliver_messages(b"From: shop@example.com\n" + SPAM)
    assert has_own_spam_verdict(ann.fetch_messages("INBOX")[0])
    server.process.terminate()
    server.process.wait()
    bob.deliver_messages(SPAM)
    assert b"cash prize" in bob.fetch_messages("INBOX")[1]
