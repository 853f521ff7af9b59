"""Compare the default algorithm with a scikit-learn SVM pipeline on topic classification."""

import time
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import click
import numpy as np
from corpus import read_table
from peers import create_topic_pipeline
from reporting import compute_calibration_error, print_table

from spamnb import TextClassifier

HEADERS = ("Set", "Classes", "default", "LinearSVC", "Error ratio", "Speed", "Calibration error")


def measure_fit_seconds(classifier: Any, texts: list[str], labels: np.ndarray) -> float:
    start = time.process_time()
    classifier.fit(texts, labels)
    return time.process_time() - start


def compare_classifiers(directory: Path) -> None:
    """Print a row for each NAME_train.csv in `directory`, tested on NAME_test.csv."""
    training_paths = sorted(directory.glob("*_train.csv"))
    if not training_paths:
        raise click.ClickException(f"{directory} has no file named NAME_train.csv")
    error_ratios, speedups = [], []

    def measure_dataset(training_path: Path) -> list[object]:
        name = training_path.name.removesuffix("_train.csv")
        training = read_table(training_path)
        texts, labels = read_table(directory / f"{name}_test.csv")
        classifier, peer = TextClassifier(), create_topic_pipeline()
        seconds, peer_seconds = (measure_fit_seconds(c, *training) for c in (classifier, peer))
        probabilities = classifier.predict_proba(texts)
        is_correct = classifier.classes_[probabilities.argmax(axis=1)] == labels
        error_rate, peer_error_rate = 1 - is_correct.mean(), 1 - peer.score(texts, labels)
        error_ratios.append(error_rate / peer_error_rate)
        speedups.append(peer_seconds / seconds)
        return [
            name,
            len(classifier.classes_),
            f"{error_rate:.2%} ({seconds:.1f})",
            f"{peer_error_rate:.2%} ({peer_seconds:.1f})",
            f"{error_ratios[-1]:.2f}",
            f"{speedups[-1]:.1f}x",
            f"{compute_calibration_error(probabilities.max(axis=1), is_correct):.1%}",
        ]

    title = "topics: error rate (CPU seconds to tokenize and fit)"
    print_table(title, HEADERS, map(measure_dataset, training_paths))
    error_ratio, speedup = geometric_mean(error_ratios), geometric_mean(speedups)
    print(f"\ndefault / LinearSVC: error {error_ratio:.2f}, fitting {speedup:.1f}x as fast")


def print_report(bench: Path) -> None:
    """Compare the classifiers on the `topics` directory that is beside `bench`."""
    compare_classifiers(bench.resolve().parent / "topics")


@click.command(help=__doc__ + " DIRECTORY has NAME_train.csv and NAME_test.csv for each dataset.")
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(directory: Path) -> None:
    compare_classifiers(directory)


if __name__ == "__main__":
    main()
