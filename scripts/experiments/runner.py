"""Runs protocols in subprocesses, and caches the results that do not depend on this checkout."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .filters import ALGORITHMS
from .protocols import Metrics

OLD_RELEASE = "0.2"

# Metrics by filter name, and then by dataset name.
Results = dict[str, dict[str, Metrics]]


@dataclass(frozen=True)
class ProtocolRunner:
    """`old_python` has `OLD_RELEASE` installed. `cache_directory` keeps its results and peers'."""

    old_python: Path | None
    cache_directory: Path | None
    process_count: int

    def run_protocol(
        self,
        protocol: str,
        filter_names: Sequence[str],
        directories: Sequence[Path],
        extra_paths: Sequence[Path] = (),
    ) -> Results:
        """Measure each filter on each dataset. `OLD_RELEASE` is skipped without `old_python`.

        `extra_paths` are passed to the protocol after the dataset's directory.
        """
        with ThreadPoolExecutor(self.process_count) as pool:
            futures = {
                name: {
                    directory.name: pool.submit(
                        self._get_metrics, protocol, name, [directory, *extra_paths]
                    )
                    for directory in directories
                }
                for name in filter_names
                if name != OLD_RELEASE or self.old_python
            }
        return {
            name: {dataset: future.result() for dataset, future in by_dataset.items()}
            for name, by_dataset in futures.items()
        }

    def _get_metrics(self, protocol: str, filter_name: str, paths: Sequence[Path]) -> Metrics:
        if not self.cache_directory or filter_name in ALGORITHMS:
            return self._compute_metrics(protocol, filter_name, paths)
        stem = "+".join(path.name for path in paths)
        path = self.cache_directory / protocol / filter_name / f"{stem}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(self._compute_metrics(protocol, filter_name, paths)))
        return json.loads(path.read_text())

    def _compute_metrics(self, protocol: str, filter_name: str, paths: Sequence[Path]) -> Metrics:
        python = [sys.executable]
        if filter_name == OLD_RELEASE:
            # -E ignores PYTHONPATH, which could replace the release's spamnb with this checkout's.
            python, filter_name = [str(self.old_python), "-E"], "default"
        output = subprocess.check_output(
            [
                *python,
                "-m",
                "experiments.protocols",
                protocol,
                filter_name,
                *map(Path.resolve, paths),
            ],
            cwd=Path(__file__).parents[1],
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
        )
        return json.loads(output)
