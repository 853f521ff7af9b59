"""Timing shell commands, and the rows of the report."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple, TypeVar

T = TypeVar("T")

# A child's peak memory starts at its parent's, so a small intermediate process runs the command.
_LAUNCHER = (
    "import os, sys, time; start = time.perf_counter();"
    "pid = os.posix_spawnp('sh', ['sh', '-c', '(' + sys.argv[1] + ') > /dev/null'], os.environ);"
    "_, status, usage = os.wait4(pid, 0);"
    "print(time.perf_counter() - start, usage.ru_maxrss, status)"
)


class Measurement(NamedTuple):
    """`cost` is lower for a better result. It is in seconds, unless `text` says otherwise."""

    cost: float
    peak_megabytes: float = 0
    text: str = ""

    def __str__(self) -> str:
        if self.text:
            return self.text
        return f"{self.cost:.2f} s" if self.cost >= 1 else f"{1000 * self.cost:.3g} ms"


class Row(NamedTuple):
    """A row of the report.

    measurements: this spamnb's, and then the baseline's if there is one.
    ratio: replaces the speed ratio to the peer, for a row in which that has no meaning.
    """

    title: str
    measurements: Sequence[Measurement]
    peer: Measurement | None = None
    ratio: str | None = None

    @property
    def baseline_ratio(self) -> float:
        return self.measurements[0].cost / self.measurements[1].cost

    def format_cells(self) -> list[str]:
        current, *baseline = self.measurements
        cells = [self.title, str(current), str(self.peer or ""), self._format_peer_ratio()]
        cells.append(_format_memory(current))
        if baseline:
            cells += [str(baseline[0]), _format_memory(baseline[0]), f"{self.baseline_ratio:.2f}"]
        return cells

    def _format_peer_ratio(self) -> str:
        if self.ratio is not None or not self.peer:
            return self.ratio or ""
        ratio = self.measurements[0].cost / self.peer.cost
        return f"{ratio:.2f}x as long" if ratio > 1 else f"{1 / ratio:.2f}x as fast"


def _format_memory(measurement: Measurement) -> str:
    return f"{measurement.peak_megabytes:.0f} MB" if measurement.peak_megabytes else ""


def time_command(command: str) -> Measurement:
    """Return the wall time of a shell command, and the peak memory of its largest process."""
    launcher = [sys.executable, "-Sc", _LAUNCHER, command]
    result = subprocess.run(launcher, capture_output=True, text=True)
    seconds, kibibytes, status = result.stdout.split()
    if int(status):
        raise RuntimeError(f"{command} failed: {result.stderr}")
    return Measurement(float(seconds), int(kibibytes) * 1024 / 1e6)


class Command(NamedTuple):
    """A shell command to time, and one to run untimed before it."""

    text: str
    setup: str = ""

    def measure(self) -> Measurement:
        if self.setup:
            time_command(self.setup)
        return time_command(self.text)


def run_interleaved(functions: Sequence[Callable[[], T]], round_count: int) -> list[list[T]]:
    """Call each function once a round, and return the results of each.

    Interleaving exposes all of them to the same changes in machine load. The order is reversed in
    every second round, so that none always benefits from the caches that another has filled.
    """
    results: list[list[T]] = [[] for _ in functions]
    indices = list(range(len(functions)))
    for _ in range(round_count):
        for index in indices:
            results[index].append(functions[index]())
        indices.reverse()
    return results


def measure_interleaved(
    functions: Sequence[Callable[[], Measurement]], round_count: int
) -> list[Measurement]:
    """Return the median cost and the maximum peak memory of each function."""
    return [
        Measurement(median(m.cost for m in samples), max(m.peak_megabytes for m in samples))
        for samples in run_interleaved(functions, round_count)
    ]


def measure_row(
    title: str,
    functions: Sequence[Callable[[], Measurement]],
    peer: Callable[[], Measurement] | None,
    round_count: int,
) -> Row:
    """Measure a function for each installation, interleaved with the `peer`'s."""
    measurements = measure_interleaved([*functions, *filter(None, [peer])], round_count)
    return Row(title, measurements[: len(functions)], measurements[-1] if peer else None)
