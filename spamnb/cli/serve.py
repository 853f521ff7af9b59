"""`spamnb serve`: run the spamd server."""

import click

from ..delivery.spamd.replies import RequestHandler
from ..delivery.spamd.server import open_tcp_listener, open_unix_listener, run_server
from ..delivery.spamd.worker import ServerOptions
from ..model.spamfilter import SpamFilter
from ..parallel.workers import count_cores
from . import options

_DEFAULT_HOST = "127.0.0.1"
_DEFAULT_ADDRESS = f"{_DEFAULT_HOST}:783"


def _parse_listen_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise click.UsageError(f"--listen must be HOST:PORT, not {address!r}")
    return host.strip("[]") or _DEFAULT_HOST, int(port)


@click.command("serve")
@options.model
@click.option(
    "--users",
    "users_directory",
    metavar="DIR",
    type=click.Path(file_okay=False),
    help="Keep a model in DIR for each spamd User, with --model as their shared base.",
)
@click.option("--socket", "socket_path", metavar="PATH", help="Listen on a Unix socket.")
@click.option(
    "--socket-mode",
    type=click.Choice(["600", "660", "666"]),
    default="660",
    show_default=True,
    help="The permissions of the Unix socket.",
)
@click.option(
    "--listen", metavar="HOST:PORT", help=f"Listen on TCP.  [default: {_DEFAULT_ADDRESS}]"
)
@click.option("--allow-tell", is_flag=True, help="Let any client train a model (spamc -L).")
@click.option(
    "--max-size",
    type=options.SIZE,
    default=ServerOptions.max_size,
    help="Refuse larger messages.  [default: 64 MiB]",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=ServerOptions.idle_timeout,
    metavar="SECONDS",
    show_default=True,
    help="Disconnect a client that is idle for this long.",
)
@click.option(
    "--max-connections",
    type=click.IntRange(1),
    default=ServerOptions.max_connections,
    metavar="N",
    show_default=True,
    help="The maximum number of concurrent clients.",
)
@options.cutoffs
@options.jobs
def run_serve(
    model: str,
    users_directory: str | None,
    socket_path: str | None,
    socket_mode: str,
    listen: str | None,
    allow_tell: bool,
    max_size: float,
    timeout: float,
    max_connections: int,
    spam_cutoff: float | None,
    ham_cutoff: float | None,
    jobs: int | None,
) -> None:
    """Run a spamd server for spamc, Exim and other clients.

    The server picks up changes to the model without a restart, logs a line for each message to
    standard error, and finishes open requests on SIGTERM.
    """
    if users_directory == "":
        raise click.UsageError("--users must name a directory")
    if socket_path and listen:
        raise click.UsageError("--socket cannot be used with --listen")
    spam_filter = SpamFilter(model, spam_cutoff=spam_cutoff, ham_cutoff=ham_cutoff)
    handler = RequestHandler(spam_filter, users_directory)
    server_options = ServerOptions(int(max_size), timeout, max_connections, allow_tell)
    if socket_path:
        listener_context = open_unix_listener(socket_path, int(socket_mode, 8))
    else:
        listener_context = open_tcp_listener(*_parse_listen_address(listen or _DEFAULT_ADDRESS))
    run_server(listener_context, handler, server_options, jobs or count_cores())
