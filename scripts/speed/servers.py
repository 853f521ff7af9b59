"""Starting servers on Unix sockets: spamnb's, and rspamd with only its Bayes classifier."""

import getpass
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_START_TIMEOUT_SECONDS = 60
_RSPAMD_CONFIGURATION = """
options {{
  pidfile = "{directory}/pid"; tempdir = "{directory}"; filters = ""; disable_monitoring = true;
  url_tld = "/usr/share/rspamd/effective_tld_names.dat"; hs_cache_dir = "{directory}";
  dns {{ nameserver = ["127.0.0.1"]; }}
}}
logging {{ type = "file"; filename = "{directory}/log"; level = "notice"; }}
lang_detection {{ languages = "/usr/share/rspamd/languages"; }}
actions {{ reject = 1; }}
group "statistics" {{ symbols {{ BAYES_SPAM {{ weight = 5.1; }} BAYES_HAM {{ weight = -3; }} }} }}
classifier "bayes" {{
  tokenizer {{ name = "osb"; }}
  backend = "redis"; servers = "{directory}/redis"; new_schema = true;
  min_tokens = 11; min_learns = 200;
  statfile {{ symbol = "BAYES_HAM"; spam = false; }}
  statfile {{ symbol = "BAYES_SPAM"; spam = true; }}
}}
worker "normal" {{ bind_socket = "{directory}/scan"; count = 2; }}
worker "controller" {{ bind_socket = "{directory}/control"; secure_ip = "127.0.0.1"; }}
"""


class Server(NamedTuple):
    pid: int
    socket_path: Path

    def read_worker_megabytes(self, field: str) -> float:
        """Return the largest value of a /proc/PID/status `field` among the worker processes."""
        workers = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        statuses = [Path(f"/proc/{worker}/status").read_text() for worker in workers]
        return max(int(status.split(f"{field}:")[1].split()[0]) for status in statuses) * 1024 / 1e6


def _is_listening(socket_path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(socket_path)) == 0


@contextmanager
def start_server(command: list[str], socket_path: Path) -> Iterator[Server]:
    """Run `command`, yield once `socket_path` accepts connections, and then stop the process."""
    log_path = socket_path.with_suffix(".log")
    with log_path.open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while not _is_listening(socket_path):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start: {log_path.read_text()}")
            time.sleep(0.1)
        yield Server(process.pid, socket_path)
    finally:
        process.terminate()
        process.wait()


@contextmanager
def start_rspamd(directory: Path, ham: Path, spam: Path) -> Iterator[Path]:
    """Start Redis and rspamd, train on the directories `ham` and `spam`, and yield its socket."""
    (directory / "rspamd.conf").write_text(_RSPAMD_CONFIGURATION.format(directory=directory))
    redis = ["redis-server", "--port", "0", "--unixsocket", f"{directory}/redis", "--save", ""]
    rspamd = ["rspamd", "-f", "-c", f"{directory}/rspamd.conf", f"--var=DBDIR={directory}"]
    if getpass.getuser() == "root":
        rspamd.append("--insecure")
    with start_server(redis, directory / "redis"), start_server(rspamd, directory / "control"):
        for action, messages in (("learn_ham", ham), ("learn_spam", spam)):
            command = ["rspamc", "-h", f"{directory}/control", "-t", "120", action, str(messages)]
            subprocess.run(command, capture_output=True)
        yield directory / "scan"
