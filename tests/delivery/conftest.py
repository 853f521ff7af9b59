import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.support import SPAMNB_EXECUTABLE


class SpamdServer:
    """A `spamnb serve` process on a Unix socket in `directory`, and a raw client for it."""

    def __init__(self, directory, model, options):
        self.address, self._log_path = str(directory / "socket"), directory / "log"
        command = [SPAMNB_EXECUTABLE, "serve", "--model", model, "--socket", self.address, *options]
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(list(map(str, command)), stderr=log, process_group=0)
        self.awaited_log_lines = []
        self.wait_for_log("listening")

    def wait_for_log(self, line):
        self.awaited_log_lines.append(line)
        while line not in self.read_log():
            assert self.process.poll() is None, self.read_log()
            time.sleep(0.02)

    def read_log(self):
        return self._log_path.read_text()

    def open_connection(self, data=b""):
        client = socket.socket(socket.AF_UNIX)
        client.connect(self.address)
        client.settimeout(60)
        client.sendall(data)
        return client

    def send_bytes(self, data):
        with self.open_connection(data) as client, client.makefile("rb") as reply:
            return reply.read()

    def send_request(self, command, message, headers=b"", version=b"1.5"):
        request_line = b"%b SPAMC/%b\r\n" % (command, version)
        length_header = b"Content-length: %d\r\n" % len(message)
        return self.send_bytes(request_line + headers + length_header + b"\r\n" + message)


@pytest.fixture
def start_server():
    """A function that starts a server. At teardown, each must stop cleanly."""
    servers = []
    # The path of a Unix socket has a length limit, which `tmp_path` may exceed.
    with tempfile.TemporaryDirectory() as directory:

        def start_process(model, *options):
            server_directory = Path(tempfile.mkdtemp(dir=directory))
            for path in (server_directory, server_directory.parent):
                path.chmod(0o755)
            servers.append(SpamdServer(server_directory, model, options))
            return servers[-1]

        yield start_process
        for server in servers:
            server.process.terminate()
            assert server.process.wait(60) == 0
            log = server.read_log()
            assert "Traceback" not in log
            assert "a worker failed" not in log
            assert "a worker stopped" in server.awaited_log_lines or "worker" not in log
