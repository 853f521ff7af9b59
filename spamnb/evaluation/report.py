"""Evaluation results as HTML: a self-contained page without scripts, or a notebook's output."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jinja2
import numpy as np

from ..arrays import Integers
from ..classifiers.logspace import sigmoid
from ..labels.encoding import Label
from ..model.explanation import Clue
from . import charts, summary
from .dataset import DatasetMetadata, DocumentDetails, Trainer
from .predictions import HeldOutPredictions
from .results import EvaluationResults
from .splits import Splits

_MISTAKE_COUNT = 10
_EXCERPT_LENGTH = 300

# Autoescaping matters: labels, file names and message text are all untrusted.
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["summary"] = summary


class _QuotedMistake(NamedTuple):
    source: str
    label: Label
    predicted: Label
    probability: float
    subject: str
    excerpt: str
    clues_by_class: dict[Label, list[Clue]]


class Report:
    """Collects what the page needs from each trainer in turn, so that only one is in memory."""

    def __init__(self, metadata: DatasetMetadata, splits: Splits) -> None:
        self._metadata, self._splits = metadata, splits
        self._predictions: dict[str, HeldOutPredictions] = {}
        self._mistakes: dict[str, list[_QuotedMistake]] = {}
        self._learning_curves: list[charts.Line] = []

    def add_trainer(self, name: str, held_out: HeldOutPredictions, trainer: Trainer) -> None:
        """Explain the worst of the `held_out` errors of `trainer`, and add its learning curve."""
        self._predictions[name] = held_out
        self._mistakes[name] = list(self._quote_mistakes(held_out, trainer))
        curve = charts.compute_learning_curve(name, trainer, self._metadata, self._splits)
        self._learning_curves.append(curve)

    def render_page(self, compared: Sequence[EvaluationResults]) -> bytes:
        """Return the page for the `compared` results, whose trainers have all been added."""
        all_charts = [
            *charts.build_score_charts(self._predictions, self._metadata),
            charts.build_learning_chart(self._learning_curves),
        ]
        template = _TEMPLATES.get_template("report.html")
        page = template.render(compared=compared, charts=all_charts, mistakes=self._mistakes)
        return page.encode(errors="replace")

    def _quote_mistakes(
        self, held_out: HeldOutPredictions, trainer: Trainer
    ) -> Iterator[_QuotedMistake]:
        tests, classes = _find_worst_tests(held_out), self._metadata.classes
        runs = self._splits.find_runs(tests)
        details: dict[int, DocumentDetails] = {}
        # The last run comes first, because the trainer still has its model.
        for run in np.unique(runs)[::-1]:
            trainer.train_without(self._splits.get_held_out_rows(run))
            details |= {
                test: trainer.explain_row(held_out.rows[test]) for test in tests[runs == run]
            }
        for test in tests:
            (subject, text, clues), log_odds = details[test], held_out.log_odds[test]
            clues_by_class: dict[Label, list[Clue]] = {}
            for clue in clues:
                clues_by_class.setdefault(clue.leans, []).append(clue)
            yield _QuotedMistake(
                self._metadata.sources[held_out.rows[test]],
                classes[held_out.labels[test]],
                classes[held_out.predicted[test]],
                float(sigmoid(abs(log_odds) if len(classes) == 2 else log_odds)),
                subject[:_EXCERPT_LENGTH],
                " ".join(text[: 20 * _EXCERPT_LENGTH].split())[:_EXCERPT_LENGTH],
                clues_by_class,
            )


def render_notebook_view(compared: Sequence[EvaluationResults]) -> str:
    """Return the overview of the `compared` results, with the details of each collapsed."""
    return _TEMPLATES.get_template("notebook.html").render(compared=compared)


def _find_worst_tests(held_out: HeldOutPredictions) -> Integers:
    """Return the errors with the highest loss, one for each message."""
    errors = held_out.errors[np.argsort(-held_out.losses[held_out.errors], kind="stable")]
    _, firsts = np.unique(held_out.rows[errors], return_index=True)
    return errors[np.sort(firsts)[:_MISTAKE_COUNT]]
