"""Output and metrics that the measurement scripts share."""

from collections.abc import Iterable, Sequence

import numpy as np

CALIBRATION_BIN_COUNT = 10


def print_row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_table(title: str, headers: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table. Each row is printed as soon as `rows` yields it."""
    print(f"\n{title}\n")
    print_row(headers)
    print("|---" * len(headers) + "|")
    for row in rows:
        print_row(row)


def compute_calibration_error(probabilities: np.ndarray, outcomes: np.ndarray) -> float:
    """Return the expected calibration error of `probabilities`, over bins of equal width."""
    bins = np.minimum(probabilities * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1).astype(int)
    return float(np.abs(np.bincount(bins, probabilities - outcomes)).sum() / len(outcomes))
