import fcntl
import os
import signal
import socket
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from spamnb import SpamFilter
from spamnb.parallel.supervisor import defer_stop_signals
from tests.delivery.spamd.support import LEARN_SPAM_HEADERS, run_failing_server
from tests.support import HAM, SPAM, SPAMNB_EXECUTABLE, run_process, run_spamnb

PING_REQUEST = b"PING SPAMC/1.5\r\n\r\n"


def test_exim_report_request(model, start_server):
    envelope = b"From MAILER-DAEMON Tue Mar 04 09:15:00 2025\nX-Envelope-From: <a@example.com>\n"
    reply = start_server(model).send_request(
        b"REPORT", envelope + SPAM, b"User: nobody\r\n", b"1.2"
    )
    status, verdict, blank, report = reply.split(b"\r\n")
    assert (status, blank) == (b"SPAMD/1.1 0 EX_OK", b"")
    flag, score, threshold = verdict.split()[1::2]
    assert flag == b"True" and float(score) >= float(threshold) and report


def test_request_may_arrive_bytewise_and_without_content_length(model, start_server):
    with start_server(model).open_connection() as client:
        for byte in b"CHECK SPAMC/1.2\r\n\r\n" + SPAM:
            client.send(bytes([byte]))
        client.shutdown(socket.SHUT_WR)
        assert b"Spam: True ;" in client.recv(1000)


def test_compressed_message_is_decompressed(model, start_server):
    """Debian's spamc is built without compression, so the request is sent directly."""
    reply = start_server(model).send_request(b"PROCESS", zlib.compress(SPAM), b"Compress: zlib\r\n")
    assert b"Spam: True" in reply and reply.endswith(SPAM)


def test_invalid_requests_get_error_statuses(model, start_server):
    server, compress_header = start_server(model, "--max-size", "10kb"), b"Compress: zlib\r\n"
    for reply, status in (
        (server.send_bytes(b"GET / HTTP/1.1\r\n\r\n"), 76),
        (server.send_bytes(b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n"), 76),
        (server.send_bytes(b"CHECK SPAMC/1.5\r\n" + b"X: y\r\n" * 9000), 76),
        (server.send_bytes(b"PROCESS SPAMC/1.5\r\nContent-length: 5\r\n\r\n" + SPAM), 76),
        (server.send_request(b"CHECK", b"not zlib", compress_header), 76),
        (server.send_request(b"CHECK", SPAM * 9000), 65),
        (server.send_request(b"CHECK", zlib.compress(SPAM * 9000), compress_header), 65),
        (server.send_request(b"TELL", HAM, LEARN_SPAM_HEADERS), 77),
    ):
        assert reply.startswith(b"SPAMD/1.0 %d " % status)
    assert server.send_bytes(b"SKIP SPAMC/1.5\r\n\r\n") == b""
    assert b"Spam: True" in server.send_request(b"CHECK", SPAM, b"User: ../../other\r\n")
    assert SpamFilter(model).messages == {"ham": 20, "spam": 20}


def test_server_detects_created_updated_and_corrupt_model(model, start_server, tmp_path):
    path = tmp_path / "later.db"
    server = start_server(path, "--jobs", 1)
    assert b"Spam: False" in server.send_request(b"CHECK", SPAM)
    os.replace(model, path)
    os.utime(path, (0, 0))
    replies = {server.send_request(b"CHECK", SPAM) for _ in range(100)}
    assert len(replies) == 1 and b"Spam: True" in min(replies)
    run_spamnb("train", "--model", path, "--ham", "-", input=SPAM)
    assert server.send_request(b"CHECK", SPAM) not in replies
    path.write_bytes(b"junk" * 2000)
    assert server.send_request(b"CHECK", SPAM).startswith(b"SPAMD/1.0 75 ")


@pytest.mark.slow
def test_idle_timeout_and_connection_limit(model, start_server):
    server = start_server(model, "--jobs", 1, "--max-connections", 2, "--timeout", 2)
    with (
        server.open_connection(b"CHECK SPAMC/1.5\r\n") as first,
        server.open_connection() as second,
    ):
        assert server.send_bytes(b"").startswith(b"SPAMD/1.0 75 ")
        assert first.recv(100).startswith(b"SPAMD/1.0 79 ")
        assert second.recv(100).startswith(b"SPAMD/1.0 79 ")
    assert server.send_bytes(PING_REQUEST) == b"SPAMD/1.5 0 PONG\r\n"


def test_sigterm_finishes_open_requests_and_log_has_no_message_text(model, start_server):
    server = start_server(model)
    header = b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % len(SPAM)
    with server.open_connection(header) as client:
        server.process.terminate()
        time.sleep(0.5)
        client.sendall(SPAM)
        assert b"Spam: True" in client.recv(1000)
    assert server.process.wait(10) == 0
    assert not os.path.exists(server.address)
    assert server.read_log().count("CHECK spam") == 1 and "cash" not in server.read_log().lower()


def list_child_processes(process_id):
    listing = Path(f"/proc/{process_id}/task/{process_id}/children")
    if not listing.exists():
        pytest.skip("needs Linux")
    return [int(child) for child in listing.read_text().split()]


@pytest.mark.slow
@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGQUIT])
def test_reload_signals_are_ignored_and_stop_signals_remove_the_socket(
    model, start_server, stop_signal
):
    server = start_server(model, "--allow-tell")
    for reload_signal in (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        os.killpg(server.process.pid, reload_signal)
        assert b"Spam: True" in server.send_request(b"CHECK", SPAM)
    assert b"DidSet" in server.send_request(b"TELL", SPAM, LEARN_SPAM_HEADERS)
    os.killpg(server.process.pid, stop_signal)
    assert server.process.wait(10) == 0 and not os.path.exists(server.address)


@pytest.mark.slow
@pytest.mark.parametrize(
    "corrupt_bytes", [lambda _: b"junk" * 2000, lambda original: original[:5000]]
)
def test_ping_fails_while_the_model_is_unreadable(model, start_server, corrupt_bytes):
    server, original = start_server(model, "--jobs", 1), model.read_bytes()
    assert all(b"PONG" in server.send_bytes(PING_REQUEST) for _ in range(300))
    model.write_bytes(corrupt_bytes(original))
    assert server.send_bytes(PING_REQUEST).split()[1] == b"75"
    model.write_bytes(original)
    assert b"PONG" in server.send_bytes(PING_REQUEST)


@pytest.mark.slow
def test_classification_continues_while_updates_wait_for_the_model_lock(model, start_server):
    server = start_server(model, "--allow-tell", "--jobs", 1)
    with ThreadPoolExecutor(2) as executor, model.open("rb") as model_file:
        fcntl.flock(model_file, fcntl.LOCK_SH)
        tell_future = executor.submit(server.send_request, b"TELL", SPAM, LEARN_SPAM_HEADERS)
        train_future = executor.submit(
            run_process, "train", "--model", model, "--ham", "-", input=HAM
        )
        for _ in range(100):
            assert b"Spam: True" in server.send_request(b"CHECK", SPAM)
            time.sleep(0.01)
        assert not tell_future.done() and not train_future.done()
    assert b"DidSet" in tell_future.result() and train_future.result()
    assert SpamFilter(model).messages == {"ham": 21, "spam": 21}


def test_killed_training_process_is_replaced(model, start_server):
    server = start_server(model, "--allow-tell", "--jobs", 1)
    server.send_bytes(PING_REQUEST)
    (worker,) = list_child_processes(server.process.pid)
    os.kill(*list_child_processes(worker), signal.SIGKILL)
    server.wait_for_log("a worker stopped")
    assert b"DidSet" in server.send_request(b"TELL", SPAM, LEARN_SPAM_HEADERS)


def test_active_socket_or_regular_file_is_never_replaced(model, start_server):
    for path in (start_server(model).address, model):
        assert "cannot listen" in run_failing_server("--model", model, "--socket", path)


def test_stop_signals_are_unblocked_if_the_socket_cannot_be_opened():
    with pytest.raises(OSError), defer_stop_signals():
        assert signal.SIGTERM in signal.pthread_sigmask(signal.SIG_BLOCK, [])
        raise OSError
    assert signal.SIGTERM not in signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_workers_exit_when_the_supervisor_is_killed(model):
    command = [SPAMNB_EXECUTABLE, "serve", "--model", model, "--listen", ":0", "--allow-tell"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert "listening" in server.stderr.readline()
        server.kill()
        # The pipe reaches its end only when every process that inherited it has exited.
        assert server.communicate(timeout=60) == (None, "")


def test_tcp_host_defaults_to_loopback(model):
    command = [SPAMNB_EXECUTABLE, "serve", "--model", model, "--listen", ":0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            host, port = server.stderr.readline().split()[-1].split(":")
            assert host == "127.0.0.1"
            with socket.create_connection((host, int(port))) as client:
                client.sendall(PING_REQUEST)
                assert b"PONG" in client.recv(100)
        finally:
            server.terminate()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_64_clients_with_concurrent_training_and_invalid_requests(model, start_server):
    server = start_server(model, "--allow-tell")
    header = b"PROCESS SPAMC/1.5\r\nContent-length: %d\r\n\r\n"

    def run_client(client_index):
        with server.open_connection(header % 999 + SPAM):
            server.open_connection(header % 3 + SPAM).close()
            server.open_connection(header % len(SPAM) + SPAM).close()
            if client_index % 16 == 0:
                run_process("train", "--model", model, "--ham", "-", input=b"qzx%d" % client_index)
            if client_index % 16 == 1:
                assert b"DidSet" in server.send_request(
                    b"TELL", b"xzq%d" % client_index, LEARN_SPAM_HEADERS
                )
            for message in [SPAM + b"%d" % client_index, HAM + b"%d" % client_index] * 10:
                reply = server.send_request(b"PROCESS", message)
                assert reply.endswith(message)
                assert (b"Spam: True" in reply) == message.startswith(SPAM)

    with ThreadPoolExecutor(64) as executor:
        list(executor.map(run_client, range(64)))
    assert SpamFilter(model).messages == {"ham": 24, "spam": 24}
