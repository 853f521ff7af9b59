"""A real, private Dovecot on loopback, for tests that need an IMAP or LMTP server."""

import grp
import imaplib
import os
import pwd
import shutil
import signal
import smtplib
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from tests.support import find_program, skip_unavailable

PASSWORD = "correct-horse-battery"

_CONFIGURATION = """\
base_dir = {directory}/run
state_dir = {directory}/state
log_path = {directory}/log
listen = 127.0.0.1
protocols = imap lmtp
default_internal_user = {internal.pw_name}
default_internal_group = {internal_group}
default_login_user = {login.pw_name}
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
mail_max_userip_connections = 100
postmaster_address = postmaster@example.com
ssl_cert = <{directory}/certificate.pem
ssl_key = <{directory}/key.pem
auth_failure_delay = 0
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={owner.pw_uid} gid={owner.pw_gid} home={directory}/home/%u allow_all_users=yes
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {imap_port}
  }}
  inet_listener imaps {{
    port = {imaps_port}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp_port}
  }}
}}
namespace inbox {{
  inbox = yes
}}
"""
# Runs its arguments, and kills its own process group if the tests die without stopping it.
_WATCHDOG_SCRIPT = 'exec 3<&0; (read _ <&3; kill -KILL 0) & exec "$@" 3<&-'
STANDARD_FOLDERS = """\
namespace inbox {
  mailbox Junk {
    auto = subscribe
    special_use = \\Junk
  }
  mailbox Trash {
    auto = subscribe
    special_use = \\Trash
  }
}
"""


class Dovecot:
    """Runs inside a `with` block. Every user name exists, with `PASSWORD` and an empty Maildir.

    Mail processes run as `owner` (nobody, if the tests run as root), who can write anywhere under
    `directory / "home"`.

    extra_settings: appended to the configuration, with SERVER_DIRECTORY replaced by `directory`.
    folders: the settings for the folders that each user starts with.
    """

    def __init__(self, extra_settings="", folders=STANDARD_FOLDERS):
        self._settings = folders + extra_settings
        self._process = None
        self.owner = _get_system_user("nobody")

    def __enter__(self):
        with ExitStack() as stack:
            # The path of a Unix socket has a length limit, which `tmp_path` may exceed.
            directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="dovecot"))
            self.directory = Path(directory)
            self.directory.chmod(0o755)
            (self.directory / "home").mkdir()
            os.chown(self.directory / "home", self.owner.pw_uid, self.owner.pw_gid)
            self.certificate = self.directory / "certificate.pem"
            self.configuration = self.directory / "dovecot.conf"
            self.imap_port, self.imaps_port, self.lmtp_port = _find_free_ports(3)
            self._create_certificate()
            self._write_configuration()
            stack.callback(self._stop_process)
            self._start_process()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._cleanup.close()

    def _write_configuration(self):
        internal = _get_system_user("dovecot")
        base = _CONFIGURATION.format(
            internal=internal,
            internal_group=grp.getgrgid(internal.pw_gid).gr_name,
            login=_get_system_user("dovenull"),
            password=PASSWORD,
            **vars(self),
        )
        settings = self._settings.replace("SERVER_DIRECTORY", str(self.directory))
        self.configuration.write_text(f"{base}{settings}\n")

    def _start_process(self):
        command = [_find_dovecot(), "-F", "-c", self.configuration]
        with (self.directory / "output").open("wb") as output:
            self._process = subprocess.Popen(
                ["sh", "-c", _WATCHDOG_SCRIPT, "sh", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        deadline = time.monotonic() + 60
        while not self._is_responding():
            is_starting = self._process.poll() is None and time.monotonic() < deadline
            assert is_starting, (self.directory / "output").read_text() + self.read_log()
            time.sleep(0.02)

    def _stop_process(self):
        if self._process:
            # An orderly shutdown waits seconds for idle children.
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate(timeout=60)
            self._process = None

    def read_log(self):
        path = self.directory / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def get_home_directory(self, user):
        return self.directory / "home" / user

    def format_url(self, user, scheme="imaps", port=None):
        port = port or (self.imaps_port if scheme == "imaps" else self.imap_port)
        return f"{scheme}://{quote(user, safe='')}@127.0.0.1:{port}"

    @contextmanager
    def open_imap_client(self, user):
        """Yield an `imaplib` client that is logged in over verified TLS."""
        context = ssl.create_default_context(cafile=self.certificate)
        with imaplib.IMAP4_SSL(
            "127.0.0.1", self.imaps_port, ssl_context=context, timeout=60
        ) as client:
            client.login(user, PASSWORD)
            yield client

    def deliver_messages(self, user, *messages):
        """Deliver by LMTP, as a mail server would."""
        with smtplib.LMTP("127.0.0.1", self.lmtp_port, local_hostname="localhost") as client:
            for message in messages:
                lines = message.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
                client.sendmail("sender@example.com", [user], lines)

    def run_doveadm(self, *arguments):
        command = [find_program("doveadm"), "-c", self.configuration, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def _create_certificate(self):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
        request += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        files = ["-keyout", self.directory / "key.pem", "-out", self.certificate]
        command = [find_program("openssl"), *request.split(), *files]
        subprocess.run(command, check=True, capture_output=True)

    def _is_responding(self):
        try:
            with socket.create_connection(("127.0.0.1", self.imap_port), timeout=60) as connection:
                return connection.recv(4) == b"* OK"
        except OSError:
            return False


def _find_dovecot():
    path = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
    if not path or not all(Path("/usr/lib/dovecot", name).exists() for name in ("imap", "lmtp")):
        skip_unavailable("dovecot-imapd and dovecot-lmtpd")
    return path


def _get_system_user(name):
    """Return the user `name` if the tests run as root, else the user who runs them."""
    _find_dovecot()
    return pwd.getpwnam(name) if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


def _find_free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in sockets]
