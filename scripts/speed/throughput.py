"""The server's throughput against rspamd's, and under load from faulty clients."""

import os
import selectors
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median, median_low
from typing import NamedTuple

from corpus import LABELS

from .context import Context, Installation
from .inputs import Inputs, quote_path, write_mbox
from .servers import Server, start_rspamd, start_server
from .timing import Measurement, Row, measure_row, run_interleaved

_MODEL = "small.db"
_LOAD_ROUND_COUNT = 6
_USER_COUNT = 1000
# Training a model for every user would be slow, so their files are copies of this many.
_DISTINCT_USER_COUNT = 20
_USER_MESSAGE_COUNTS = {"ham": 35, "spam": 15}


class Responses(NamedTuple):
    seconds_per_request: float
    is_spam: list[bool]


def _format_request(message: bytes, length: int | None = None, user: str = "") -> bytes:
    fields = (user and f"User: {user}\r\n") + f"Content-length: {length or len(message)}\r\n"
    return f"CHECK SPAMC/1.5\r\n{fields}\r\n".encode() + message


def _send_request(socket_path: Path, request: bytes) -> socket.socket:
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(socket_path))
    client.sendall(request)
    return client


def _send_requests(socket_path: Path, requests: list[bytes], concurrency: int) -> Responses:
    """Send all `requests`, with `concurrency` connections open at a time."""
    pending = list(enumerate(requests))[::-1]
    responses = [b""] * len(requests)
    start = time.perf_counter()
    with selectors.DefaultSelector() as selector:
        while pending or selector.get_map():
            while pending and len(selector.get_map()) < concurrency:
                index, request = pending.pop()
                selector.register(_send_request(socket_path, request), selectors.EVENT_READ, index)
            for key, _ in selector.select():
                chunk = key.fileobj.recv(65536)
                responses[key.data] += chunk
                if not chunk or b"\r\n\r\n" in responses[key.data]:
                    selector.unregister(key.fileobj)
                    key.fileobj.close()
    seconds = time.perf_counter() - start
    if failures := [response for response in responses if b"Spam: " not in response]:
        raise RuntimeError(f"{len(failures)} requests failed; the first got {failures[0]!r}")
    is_spam = [b"Spam: True" in response or b"BAYES_SPAM" in response for response in responses]
    return Responses(seconds / len(requests), is_spam)


def _format_rate(seconds_per_request: float) -> str:
    return f"{1 / seconds_per_request:,.0f} a second"


def _select_test_messages(inputs: Inputs) -> list[bytes]:
    """Return every second message of the corpus, with ham and spam shuffled together."""
    return sorted((m for label in LABELS for m in inputs.spamassassin[label][::2]), key=zlib.crc32)


def _format_user_name(index: int) -> str:
    return f"user{index % _USER_COUNT}@example.com"


def _train_user_models(inputs: Inputs, spamnb: Installation) -> None:
    """Fill `users/` with models of messages that `_select_test_messages` leaves out."""
    (spamnb.directory / "users").mkdir(exist_ok=True)
    models = [f"users/{_format_user_name(index)}.db" for index in range(_USER_COUNT)]
    for index, model in enumerate(models[:_DISTINCT_USER_COUNT]):
        arguments = f"--base {spamnb.get_path(_MODEL)}"
        for label, count in _USER_MESSAGE_COUNTS.items():
            path = inputs.directory / f"user-{label}.mbox"
            write_mbox(path, inputs.spamassassin[label][1::2][index::_DISTINCT_USER_COUNT][:count])
            arguments += f" --{label} {quote_path(path)}"
        spamnb.create_training_command(arguments, model).measure()
        for copy in models[index + _DISTINCT_USER_COUNT :: _DISTINCT_USER_COUNT]:
            shutil.copy(spamnb.directory / model, spamnb.directory / copy)


@contextmanager
def _start_spamnb(spamnb: Installation, options: str) -> Iterator[Server]:
    # The working directory's path may exceed the length limit of a socket's.
    with tempfile.TemporaryDirectory() as directory:
        socket_path = Path(directory, "spamnb")
        command = spamnb.create_command(f"serve {options} --socket {socket_path}", _MODEL)
        with start_server(shlex.split(command.text), socket_path) as server:
            yield server


def _compare_servers(
    context: Context,
    title: str,
    has_users: bool,
    peer_socket: Path | None,
    requests: list[bytes],
    concurrencies: list[int],
) -> Iterator[Row]:
    """Start the server of each installation, and yield a row for each of `concurrencies`."""

    def time_requests(socket_path: Path, concurrency: int) -> Measurement:
        return Measurement(_send_requests(socket_path, requests, concurrency).seconds_per_request)

    with ExitStack() as stack:
        servers = []
        for spamnb in context.installations:
            options = f"--users {spamnb.get_path('users')}" if has_users else ""
            servers.append(stack.enter_context(_start_spamnb(spamnb, options)))
        # This also warms up each server.
        for socket_path in filter(None, [*(server.socket_path for server in servers), peer_socket]):
            if not any(_send_requests(socket_path, requests, 16).is_spam):
                raise RuntimeError(f"the server at {socket_path} flagged no spam; is it trained?")
        for concurrency in concurrencies:
            row = measure_row(
                f"{title}, {concurrency} at a time",
                [partial(time_requests, server.socket_path, concurrency) for server in servers],
                peer_socket and partial(time_requests, peer_socket, concurrency),
                max(3, context.run_count),
            )
            measurements = [
                Measurement(cost, server.read_worker_megabytes("VmHWM"), _format_rate(cost))
                for (cost, _, _), server in zip(row.measurements, servers, strict=True)
            ]
            peer = row.peer and row.peer._replace(text=_format_rate(row.peer.cost))
            yield Row(row.title, measurements, peer)


def measure_throughput(context: Context) -> Iterator[Row]:
    """Measure with one model, then with a model for each user. rspamd always has one model."""
    inputs = context.inputs
    messages = _select_test_messages(inputs)
    context.copy_trained_models("small")
    with ExitStack() as stack:
        peer_socket = None
        if context.has_peers:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            ham, spam = (inputs.get_maildir("small", label) / "cur" for label in LABELS)
            peer_socket = stack.enter_context(start_rspamd(directory, ham, spam))
        requests = list(map(_format_request, messages))
        yield from _compare_servers(context, "`serve`", False, peer_socket, requests, [1, 16])

        for spamnb in context.installations:
            _train_user_models(inputs, spamnb)
        requests = [_format_request(m, user=_format_user_name(i)) for i, m in enumerate(messages)]
        title = f"`serve`, {_USER_COUNT:,} users"
        yield from _compare_servers(context, title, True, peer_socket, requests, [16])


def _send_faulty_requests(socket_path: Path, message: bytes) -> socket.socket:
    """Send a truncated request and two with wrong lengths. Return a fourth, stalled connection."""
    truncated = _format_request(message)[:200]
    for request in (truncated, _format_request(message, 10), _format_request(message, 10**12)):
        with suppress(OSError):
            _send_request(socket_path, request).close()
    return _send_request(socket_path, _format_request(message, len(message) + 1))


@contextmanager
def _train_continuously(spamnb: Installation) -> Iterator[None]:
    """Keep relabelling a message that shares no word with the others, so no verdict changes."""
    training = spamnb.create_command("train --$label -", _MODEL).text
    process = subprocess.Popen(
        f"while true; do for label in ham spam; do echo qzxv | {training}; done; done",
        shell=True,
        start_new_session=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _run_load_test(inputs: Inputs, spamnb: Installation) -> Measurement:
    spamnb.copy_trained_model(inputs, "small")
    messages = _select_test_messages(inputs)
    requests = list(map(_format_request, messages))
    wrong_count, costs, megabytes = 0, [], []
    with _start_spamnb(spamnb, "--timeout 2") as server, ExitStack() as stack:
        expected = _send_requests(server.socket_path, requests, 1).is_spam
        stack.enter_context(_train_continuously(spamnb))
        for _ in range(_LOAD_ROUND_COUNT):
            for message in messages[:16]:
                stack.enter_context(_send_faulty_requests(server.socket_path, message))
            cost, actual = _send_requests(server.socket_path, requests, 64)
            wrong_count += sum(a != b for a, b in zip(actual, expected, strict=True))
            costs.append(cost)
            megabytes.append(server.read_worker_megabytes("VmRSS"))
    details = (
        _format_rate(median(costs)),
        f"{wrong_count} wrong of {_LOAD_ROUND_COUNT * len(messages):,}",
        f"MB after each round: {', '.join(f'{size:.0f}' for size in megabytes)}",
    )
    return Measurement(median(costs), text="; ".join(details))


def measure_load(context: Context) -> Iterator[Row]:
    functions = [partial(_run_load_test, context.inputs, each) for each in context.installations]
    samples = run_interleaved(functions, context.long_run_count)
    yield Row(
        "`serve`, 64 at a time, with concurrent training and faulty clients",
        [median_low(measurements) for measurements in samples],
    )
