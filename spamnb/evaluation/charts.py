"""The data and the geometry of the report's line charts. A template draws them as SVG."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Integers
from . import metrics
from .dataset import DatasetMetadata, Trainer
from .predictions import HeldOutPredictions
from .ranking import Ranking
from .splits import Splits, draw_holdouts

_HISTOGRAM_BIN_COUNT = 40
_LEARNING_CURVE_POINT_COUNT = 7


class Axis(NamedTuple):
    """An axis from `low` to `high`."""

    title: str
    low: float
    high: float
    is_logarithmic: bool = False
    is_percent: bool = False

    def to_pixels(self, values: Array | float, start: float, end: float) -> Array:
        """Map `values` to `start`..`end`. Any beyond the axis (0 on a log scale) are clipped."""
        scale = np.log if self.is_logarithmic else np.asarray
        low, high = scale([self.low, self.high])
        fraction = (scale(np.clip(values, self.low, self.high)) - low) / (high - low)
        return np.asarray(start + fraction * (end - start))

    def compute_ticks(self, start: float, end: float) -> list[tuple[float, str]]:
        """Return the pixel position, between `start` and `end`, and the text of each tick."""
        if self.is_logarithmic:
            powers = range(math.ceil(math.log10(self.low) - 1e-9), int(math.log10(self.high)) + 1)
            values = [10.0**power for power in powers]
        else:
            min_step = (self.high - self.low) / 6
            unit = 10.0 ** math.floor(math.log10(min_step))
            step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= min_step)
            multiples = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
            values = [multiple * step for multiple in multiples]
        return [
            (
                round(float(self.to_pixels(v, start, end)), 1),
                f"{100 * v:g}%" if self.is_percent else f"{v:,g}",
            )
            for v in values
        ]


class Line(NamedTuple):
    """A named series of points, which `has_markers` draws as dots too."""

    name: str
    x: Array
    y: Array
    has_markers: bool = False


class Chart(NamedTuple):
    """`lines` on the axes `x` and `y`. `has_diagonal` adds the line of perfect calibration."""

    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    has_diagonal: bool = False

    def compute_points(
        self, line: Line, left: int, right: int, top: int, bottom: int
    ) -> list[list[int]]:
        """Return the pixel coordinates of `line` within these edges, without repeats."""
        columns = self.x.to_pixels(line.x, left, right), self.y.to_pixels(line.y, bottom, top)
        pixels = np.column_stack(columns).round().astype(int)
        points: list[list[int]] = pixels[np.diff(pixels, axis=0, prepend=-1).any(axis=1)].tolist()
        return points


def build_score_charts(
    predictions: dict[str, HeldOutPredictions], metadata: DatasetMetadata
) -> Iterator[Chart]:
    """Yield the reliability of the named `predictions`; for two classes, the ROC and scores too."""
    classes, labels = list(map(str, metadata.classes)), next(iter(predictions.values())).labels
    has_both_classes = len(classes) == 2 and 0 < labels.sum() < len(labels)
    if has_both_classes:
        yield _build_roc_chart(predictions, classes, len(labels))
    yield _build_reliability_chart(predictions, classes)
    if has_both_classes:
        yield from (_build_histogram(name, p, classes) for name, p in predictions.items())


def compute_learning_curve(
    name: str, trainer: Trainer, metadata: DatasetMetadata, splits: Splits
) -> Line:
    """Return the error rate on held-out messages, against the number of training messages."""
    if splits.is_online:
        test_rows = splits.tests.indices[int(0.8 * splits.tests.row_count) :]
    elif splits.ranks is not None or metadata.training_size < len(metadata.labels):
        test_rows = splits.get_test_rows(splits.tests.row_count - 1)
    else:
        test_rows = _draw_test_rows(metadata, splits)
    random = np.random.default_rng(splits.seed)
    training_rows = random.permutation(np.flatnonzero(~splits.mask_held_out(test_rows)))
    max_size, error_rates = max(len(training_rows), 1), []
    sizes = np.geomspace(min(10, max_size), max_size, _LEARNING_CURVE_POINT_COUNT)
    for size in (sizes := np.unique(sizes.round().astype(int))):
        trainer.train_without(np.delete(np.arange(len(metadata.labels)), training_rows[:size]))
        predicted = np.concatenate([s.argmax(axis=1) for s in trainer.score_rows(test_rows)])
        error_rates.append((predicted != metadata.labels[test_rows]).mean())
    return Line(name, sizes, np.array(error_rates), has_markers=True)


def build_learning_chart(curves: Sequence[Line]) -> Chart:
    """Return the chart of the learning `curves`."""
    x = Axis("messages learned", curves[0].x[0] / 1.2, curves[0].x[-1] * 1.2, is_logarithmic=True)
    max_error = max(1.1 * max(curve.y.max() for curve in curves), 0.01)
    return Chart("Learning curve", x, Axis("error rate", 0, max_error, is_percent=True), curves)


def _draw_test_rows(metadata: DatasetMetadata, splits: Splits) -> Integers:
    groups = splits.duplicates if metadata.groups is None else metadata.groups
    random = np.random.default_rng(splits.seed)
    return next(draw_holdouts(groups, max(len(groups) // 5, 1), 1, random))


def _build_roc_chart(
    predictions: dict[str, HeldOutPredictions], classes: list[str], test_count: int
) -> Chart:
    lines = [
        Line(name, *Ranking(p.log_odds, p.labels == 1, p.rows).compute_curve())
        for name, p in predictions.items()
    ]
    min_rate = 10.0 ** -np.ceil(np.log10(test_count))
    titles = f"{classes[0]} lost", f"{classes[1]} missed"
    x, y = (Axis(title, min_rate, 1, is_logarithmic=True, is_percent=True) for title in titles)
    return Chart("ROC curve", x, y, lines)


def _build_reliability_chart(
    predictions: dict[str, HeldOutPredictions], classes: list[str]
) -> Chart:
    lines = []
    for name, held_out in predictions.items():
        outcomes = held_out.get_positive_outcomes(len(classes))
        sizes, expected, actual = metrics.bin_probabilities(held_out.log_odds, outcomes)
        used = sizes > 0
        lines.append(Line(name, expected[used] / sizes[used], actual[used] / sizes[used], True))
    outcome = f"really {classes[1]}" if len(classes) == 2 else "really the predicted class"
    x, y = (Axis(title, 0, 1, is_percent=True) for title in ("stated probability", outcome))
    return Chart("Reliability", x, y, lines, has_diagonal=True)


def _build_histogram(name: str, held_out: HeldOutPredictions, classes: list[str]) -> Chart:
    magnitudes = np.abs(held_out.log_odds)
    limit = max(float(np.quantile(np.where(magnitudes < 1e100, magnitudes, 0), 0.98)), 1.0)
    edges = np.linspace(-limit, limit, _HISTOGRAM_BIN_COUNT + 1)
    lines = []
    for label, class_name in enumerate(classes):
        counts, _ = np.histogram(
            held_out.log_odds[held_out.labels == label].clip(-limit, limit), edges
        )
        lines.append(Line(class_name, edges.repeat(2), np.pad(counts.repeat(2), 1)))
    x = Axis(f"log-odds of {classes[1]}", -limit, limit)
    y = Axis("tests", 0.5, 1.5 * max(line.y.max() for line in lines), is_logarithmic=True)
    return Chart(f"Scores: {name}", x, y, lines)
