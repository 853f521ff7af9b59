"""A mail client for an account on a test Dovecot, and a proxy that injects faults."""

import io
import json
import re
import select
import socket
import threading
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import count

import pytest

from spamnb import SpamFilter
from spamnb.delivery.sweep.history import GRACE_PERIOD_SECONDS
from spamnb.delivery.sweep.sweeper import Sweeper
from spamnb.sources.imap.address import Address
from spamnb.sources.imap.login import PASSWORD_VARIABLE, PasswordProvider
from spamnb.sources.imap.session import open_session
from tests.dovecot import PASSWORD, Dovecot
from tests.support import SAMPLE_MAIL_DIRECTORY, skip_unavailable

OLD_INTERNAL_DATE = '"01-Jan-2020 00:00:00 +0000"'

_VARYING_KEYS = ("learned", "seen", "source", "time")
_user_numbers = count(1)


@pytest.fixture(scope="module")
def dovecot():
    if not find_spec("imapclient"):
        skip_unavailable("IMAPClient")
    with Dovecot() as server:
        yield server


@pytest.fixture
def account(dovecot, tmp_path, monkeypatch):
    """An empty account, whose certificate and password are in the environment."""
    monkeypatch.setenv("SSL_CERT_FILE", str(dovecot.certificate))
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    return Account(dovecot, tmp_path / "default.db")


def build_message(subject, label):
    """Return a unique message with `subject`, and the text of several samples of `label`.

    The messages that tests relabel share no text with the rest, so that a correction changes no
    other verdict.
    """
    samples = _list_samples(label)
    samples = samples[:3] if subject in ("restored", "reported") else samples[3:12]
    texts = [path.read_bytes().partition(b"\n\n")[2] for path in samples]
    header = (
        f"From: {subject}@example.com\nSubject: {subject}\nMessage-ID: <{subject}@example.com>\n\n"
    )
    return header.encode() + b"".join(texts)


def get_time_after_grace_period(period_count=1):
    return time.time() + period_count * (GRACE_PERIOD_SECONDS + 60)


def _list_samples(label):
    return sorted((SAMPLE_MAIL_DIRECTORY / label).iterdir())


class Account:
    """A user of `server`. Messages are identified by their subjects."""

    def __init__(self, server, model, user=None):
        self.server, self.model, self.user = server, model, user or f"user{next(_user_numbers)}"
        self.url = server.format_url(self.user)
        self.notices = []

    @contextmanager
    def open_client(self, folder=None, readonly=False):
        with self.server.open_imap_client(self.user) as client:
            if folder:
                assert client.select(_quote_folder(folder), readonly)[0] == "OK"
            yield client

    def add_samples(self, junk="Junk"):
        ham = [path.read_bytes() for path in _list_samples("ham")]
        self.append_messages("INBOX", *ham, flags=r"(\Seen)")
        self.append_messages(junk, *(path.read_bytes() for path in _list_samples("spam")))

    def deliver_messages(self, label, *subjects):
        self.server.deliver_messages(
            self.user, *(build_message(subject, label) for subject in subjects)
        )

    def append_messages(self, folder, *messages, flags=None, date=None):
        with self.open_client() as client:
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for message in messages:
                assert client.append(_quote_folder(folder), flags, date, message)[0] == "OK"

    def create_folders(self, *folders):
        with self.open_client() as client:
            for folder in folders:
                assert client.create(_quote_folder(folder))[0] == "OK"

    def move_message(self, subject, source, target, command="MOVE"):
        self._run_uid_command(subject, source, command, _quote_folder(target))

    def add_flags(self, subject, folder, flags):
        self._run_uid_command(subject, folder, "STORE", "+FLAGS", f"({flags})")

    def remove_flags(self, subject, folder, flags):
        self._run_uid_command(subject, folder, "STORE", "-FLAGS", f"({flags})")

    def _run_uid_command(self, subject, folder, command, *arguments):
        with self.open_client(folder) as client:
            uid = client.uid("SEARCH", "FROM", f"{subject}@")[1][0].split()[0]
            assert client.uid(command, uid, *arguments)[0] == "OK"

    def fetch_messages(self, folder):
        """Return the flags and the bytes of each message."""
        with self.open_client(folder, readonly=True) as client:
            replies = client.uid("FETCH", "1:*", "(FLAGS BODY.PEEK[])")[1]
        return [
            (set(re.search(rb"FLAGS \((.*?)\)", reply[0])[1].split()) - {rb"\Recent"}, reply[1])
            for reply in replies
            if isinstance(reply, tuple)
        ]

    def list_subjects(self, folder, deleted=False):
        """Return the sorted subjects of the messages in `folder` that `build_message` made."""
        return sorted(
            match[1].decode()
            for flags, content in self.fetch_messages(folder)
            if (match := re.search(rb"From: (\S+)@example.com\r\nSubject: \1\r", content))
            and (rb"\Deleted" in flags) == deleted
        )

    def find_message_file(self, subject):
        paths = self.server.get_home_directory(self.user).glob("**/*,S=*")
        return next(path for path in paths if f"From: {subject}@".encode() in path.read_bytes())

    def renumber_folders(self, *folders):
        """Delete the index, as restoring a backup does, to get a new UIDVALIDITY and new UIDs."""
        maildir = self.server.get_home_directory(self.user) / "Maildir"
        for folder in folders:
            path = maildir if folder == "INBOX" else maildir / f".{folder}"
            before = self.server.run_doveadm("mailbox", "status", "-u", self.user, "all", folder)
            for file in [*path.glob("dovecot.index*"), path / "dovecot-uidlist"]:
                file.unlink()
            validity = int(re.search(r"uidvalidity=(\d+)", before)[1]) + 1000
            update = ["mailbox", "update", "-u", self.user, "--uid-validity", validity, folder]
            self.server.run_doveadm(*update)
            with self.open_client(folder, readonly=True) as client:
                assert client.response("UIDVALIDITY")[1] == [b"%d" % validity]

    def run_sweep(self, url=None, **options):
        """Sweep in this process, which is quicker than the command."""
        on_notice = self.notices.append
        sweeper = Sweeper(SpamFilter(self.model), lambda *_: None, on_notice, **options)
        address = Address.from_url(url or self.url)
        with open_session(address, PasswordProvider(), on_notice) as session:
            return sweeper.sweep_account(session)

    def get_label(self, subject):
        """Return the label of `subject` in the model, or None."""
        return SpamFilter(self.model).label_of(self.find_message_file(subject).read_bytes())

    def export_model(self):
        """Return the model's messages and facts, without the times and sources, which vary."""
        SpamFilter(self.model).export(file := io.StringIO())
        records = map(json.loads, file.getvalue().splitlines())
        return sorted(
            json.dumps({key: record[key] for key in record if key not in _VARYING_KEYS})
            for record in records
            if "identity" in record
        )

    def get_class_sizes(self):
        """Return the numbers of ham and spam in the model."""
        sizes = SpamFilter(self.model).messages
        return sizes["ham"], sizes["spam"]


def _quote_folder(folder):
    return f'"{folder}"'


class Proxy:
    """Relays unencrypted IMAP to `server`, without advertising `hidden_capabilities`.

    commands: every command that clients have sent.
    should_disconnect: a predicate on a command. If it is true, the server executes the command,
        and the connection is closed before the client sees the response.
    override_reply: a function of a command. If it returns a reply, the server is bypassed.
    rewrite_command: a function of a command. It returns the command to send to the server, and a
        response code to insert in the tagged OK.
    added_capabilities: are advertised in addition to the server's.
    """

    def __init__(self, server, hidden_capabilities=(), added_capabilities=()):
        self._port, self._hidden_capabilities = server.imap_port, ["STARTTLS", *hidden_capabilities]
        self._added_capabilities = added_capabilities
        self.commands = []
        self.rewrite_command = lambda command: (command, "")
        self.should_disconnect = self.override_reply = lambda command: None

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._clients = []
        threading.Thread(target=self._accept_connections, daemon=True).start()
        return self

    def __exit__(self, *error):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.drop_connections()

    def format_url(self, account):
        return account.server.format_url(account.user, "imap", self._listener.getsockname()[1])

    def drop_connections(self):
        for client in self._clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def find_commands(self, pattern):
        return [command for command in self.commands if re.search(pattern, command)]

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                self._clients.append(client := self._listener.accept()[0])
                threading.Thread(target=self._relay_connection, args=[client], daemon=True).start()

    def _relay_connection(self, client):
        server = socket.create_connection(("127.0.0.1", self._port))
        with client, server, suppress(OSError):
            for endpoint in (client, server):
                endpoint.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            pending, is_disconnecting = b"", False
            completion = rewritten_completion = b""
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(1 << 16)
                if not data or (source is server and is_disconnecting):
                    return
                if source is server:
                    data = data.replace(completion, rewritten_completion)
                    client.sendall(self._rewrite_capabilities(data))
                    continue
                *lines, pending = (pending + data).split(b"\r\n")
                for line in lines:
                    tag, _, command = line.decode().partition(" ")
                    self.commands.append(command or tag)
                    if reply := self.override_reply(command):
                        client.sendall(f"{tag} {reply}\r\n".encode())
                    else:
                        rewritten, code = self.rewrite_command(command)
                        completion = f"{tag} OK ".encode()
                        rewritten_completion = completion + code.encode()
                        server.sendall(f"{tag} {rewritten}".strip().encode() + b"\r\n")
                        is_disconnecting = self.should_disconnect(command)

    def _rewrite_capabilities(self, data):
        for capability in self._hidden_capabilities if b"CAPABILITY" in data else ():
            data = re.sub(rf" {capability}(?=[ \]\r])".encode(), b"", data)
        return data.replace(
            b"IMAP4rev1", " ".join(["IMAP4rev1", *self._added_capabilities]).encode()
        )
