"""Library calls against scikit-learn's. Each runs in a worker process of `workloads`."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from corpus import LABELS

from .context import Context
from .timing import Measurement, Row, measure_row, run_interleaved


class CallTimes(NamedTuple):
    wall_seconds: float
    own_cpu_seconds: float
    child_cpu_seconds: float


class Worker:
    """The client of a `workloads` process. `titles` names the calls that it can time."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.titles: list[str] = self._read_response()

    def _read_response(self) -> Any:
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"{self._process.args} exited with status {self._process.wait()}")
        return json.loads(line)

    def time_call(self, title: str) -> CallTimes:
        print(json.dumps(title), file=self._process.stdin, flush=True)
        return CallTimes(*self._read_response())

    def measure_call(self, title: str) -> Measurement:
        return Measurement(self.time_call(title).wall_seconds)


@contextmanager
def _start_worker(python: Path | str, *arguments: Path | str) -> Iterator[Worker]:
    with subprocess.Popen(
        [python, "-m", "speed.workloads", *arguments],
        cwd=Path(__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield Worker(process)


def _measure_workload(context: Context, name: str, path: Path) -> Iterator[Row]:
    with ExitStack() as stack:
        workers = [
            stack.enter_context(_start_worker(spamnb.python, name, "spamnb", path))
            for spamnb in context.installations
        ]
        peer = None
        if context.has_peers:
            peer = stack.enter_context(_start_worker(sys.executable, name, "sklearn", path))
        for title in workers[0].titles:
            functions = [partial(worker.measure_call, title) for worker in workers]
            measure_peer = peer and partial(peer.measure_call, title)
            yield measure_row(title, functions, measure_peer, context.run_count)


def measure_short_rows(context: Context) -> Iterator[Row]:
    table = context.inputs.get_table(3 * context.inputs.row_count // 10)
    return _measure_workload(context, "short_rows", table)


def measure_pipelines(context: Context) -> Iterator[Row]:
    return _measure_workload(context, "pipelines", context.inputs.corpora)


def measure_estimators(context: Context) -> Iterator[Row]:
    return _measure_workload(context, "estimators", context.inputs.corpora)


def measure_topics(context: Context) -> Iterator[Row]:
    return _measure_workload(context, "topics", context.inputs.corpora)


def measure_executor(context: Context) -> Iterator[Row]:
    """Measure all CPU time over the caller's, which bounds the speedup from any number of cores."""
    mboxes = [context.inputs.get_mbox("large", label) for label in LABELS]
    with ExitStack() as stack:
        functions = []
        for spamnb in context.installations:
            arguments = "executor", "spamnb", spamnb.directory / "run.db", *mboxes
            worker = stack.enter_context(_start_worker(spamnb.python, *arguments))
            (title,) = worker.titles
            functions.append(partial(worker.time_call, title))
        samples = run_interleaved(functions, context.long_run_count)
    medians = [CallTimes(*np.median(times, axis=0)) for times in samples]
    totals = [times.own_cpu_seconds + times.child_cpu_seconds for times in medians]
    own_seconds = medians[0].own_cpu_seconds
    yield Row(
        f"CPU time of {title}, {context.inputs.count_messages('large'):,} messages",
        [Measurement(total, text=f"{total:.2f} s in all") for total in totals],
        Measurement(own_seconds, text=f"{own_seconds:.2f} s in the caller"),
        ratio=f"{totals[0] / own_seconds:.1f} to 1",
    )


def measure_dask(context: Context) -> Iterator[Row]:
    """Compare Dask with a process pool, once, in the current installation only."""
    mboxes = [context.inputs.get_mbox("distributed", label) for label in LABELS]
    spamnb, count = context.installations[0], context.inputs.count_messages("distributed")
    arguments = "dask", "spamnb", spamnb.directory / "run.db", *mboxes
    with _start_worker(spamnb.python, *arguments) as worker:
        for title in worker.titles:
            times = worker.time_call(title)
            caller_text = f"{times.own_cpu_seconds:.1f} s of CPU time in the caller"
            yield Row(
                f"{title}, {count:,} messages", [Measurement(times.wall_seconds)], ratio=caller_text
            )
