"""The library calls that are timed, and the worker process that runs them.

    python -m speed.workloads WORKLOAD spamnb|sklearn PATH...

Each installation has its own worker, and so has scikit-learn. A worker prepares its data and
prints the titles of its calls. For each title that it then reads, it prints that call's times.
"""

import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import peers
from corpus import extract_plain_text, list_labelled_files, read_table

import spamnb

SHORT_TEXT = "Are we still meeting for lunch tomorrow? Call me when you get in."
SHORT_TEXT_REPEAT_COUNT = 700
ESTIMATOR_REPEAT_COUNT = 3


class Call(NamedTuple):
    """A function to time. One measurement is the median of `repeat_count` calls."""

    function: Callable[[], object]
    repeat_count: int = 1


# Calls by row title. A call may use what an earlier one fitted.
Workload = dict[str, Call]


def _read_enron(corpora: Path) -> tuple[list[str], np.ndarray]:
    datasets = [list_labelled_files(path) for path in sorted(corpora.glob("bench/enron*"))]
    texts = [extract_plain_text(path) for paths, _ in datasets for path in paths]
    return texts, np.concatenate([is_spam for _, is_spam in datasets])


def prepare_short_rows(is_peer: bool, table: Path) -> Workload:
    if is_peer:
        from sklearn.feature_extraction.text import CountVectorizer as Vectorizer
    else:
        from spamnb import Vectorizer
    texts, _ = read_table(table)
    size = f"{len(texts):,} rows of about {np.mean(list(map(len, texts))):.0f} characters"
    linked = [f"{text} https://shop{n % 5000}.example.com/{n}" for n, text in enumerate(texts)]
    return {
        f"`Vectorizer().fit_transform`, {size}": Call(lambda: Vectorizer().fit_transform(texts)),
        "The same, each with a link": Call(lambda: Vectorizer().fit_transform(linked)),
    }


def prepare_pipelines(is_peer: bool, corpora: Path) -> Workload:
    texts, is_spam = _read_enron(corpora)
    if is_peer:
        pipeline = peers.create_naive_bayes_pipeline()
        fit = learn = partial(pipeline.fit, texts, is_spam)
        predict = classify = partial(pipeline.predict, texts)
        predict_one = classify_one = partial(pipeline.predict, [SHORT_TEXT])
    else:
        vectorizer, classifier = spamnb.Vectorizer(), spamnb.MultinomialNB()
        spam_filter, labels = spamnb.SpamFilter(), ["spam" if each else "ham" for each in is_spam]
        spam_filter.learn(texts, labels)
        fit, predict, predict_one, learn, classify, classify_one = (
            lambda: classifier.fit(vectorizer.fit_transform(texts), is_spam),
            lambda: classifier.predict(vectorizer.transform(texts)),
            lambda: classifier.predict(vectorizer.transform([SHORT_TEXT])),
            lambda: spamnb.SpamFilter().learn(texts, labels),
            lambda: list(spam_filter.classify_many(texts)),
            lambda: spam_filter.classify(SHORT_TEXT),
        )
    pair, size = "`Vectorizer` + `MultinomialNB`", f"{len(texts):,} Enron texts"
    return {
        f"{pair}: fit, {size}": Call(fit),
        f"{pair}: predict, {size}": Call(predict),
        f"{pair}: predict, one short text": Call(predict_one, SHORT_TEXT_REPEAT_COUNT),
        f"`SpamFilter`: learn, {size}": Call(learn),
        f"`SpamFilter`: classify, {size}": Call(classify),
        "`SpamFilter`: classify, one short text": Call(classify_one, SHORT_TEXT_REPEAT_COUNT),
    }


def prepare_estimators(is_peer: bool, corpora: Path) -> Workload:
    if is_peer:
        from sklearn import naive_bayes as library
    else:
        library = spamnb
    texts, is_spam = _read_enron(corpora)
    counts = spamnb.Vectorizer().fit_transform(texts)
    generator = np.random.default_rng(0)
    labels = generator.integers(5, size=100_000)
    datasets = dict.fromkeys(("BernoulliNB", "MultinomialNB", "ComplementNB"), (counts, is_spam))
    datasets["CategoricalNB"] = generator.integers(8, size=(len(labels), 30)), labels
    datasets["GaussianNB"] = generator.normal(size=(len(labels), 30)), labels
    workload = {}
    for name, (X, y) in datasets.items():
        estimator = getattr(library, name)()
        for method, arguments in (("fit", (X, y)), ("predict_proba", (X,))):
            function = partial(getattr(estimator, method), *arguments)
            workload[f"`{name}.{method}`"] = Call(function, ESTIMATOR_REPEAT_COUNT)
    return workload


def prepare_topics(is_peer: bool, corpora: Path) -> Workload:
    create_classifier = peers.create_topic_pipeline if is_peer else spamnb.TextClassifier
    return {
        f"`TextClassifier.fit`, {path.name}": Call(
            partial(create_classifier().fit, *read_table(path))
        )
        for path in sorted(corpora.glob("topics/*_train.csv"))
    }


def _train_in_pool(model: Path, ham: Path, spam: Path) -> None:
    model.unlink(missing_ok=True)
    # Forked workers are children of this process, so `os.times` includes their CPU time.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as executor:
        spamnb.SpamFilter(model).train(ham=ham, spam=spam, executor=executor)


def prepare_executor(is_peer: bool, model: Path, ham: Path, spam: Path) -> Workload:
    return {"`train` with an executor": Call(partial(_train_in_pool, model, ham, spam))}


def prepare_dask(is_peer: bool, model: Path, ham: Path, spam: Path) -> Workload:
    def train_with_dask() -> None:
        from distributed import Client

        model.unlink(missing_ok=True)
        with Client(threads_per_worker=1, dashboard_address=None) as client:
            spamnb.SpamFilter(model).train(ham=ham, spam=spam, executor=client.get_executor())

    return {
        "`train` with Dask's worker processes": Call(train_with_dask),
        "`train` with a process pool": Call(partial(_train_in_pool, model, ham, spam)),
    }


WORKLOADS: dict[str, Callable[..., Workload]] = {
    "short_rows": prepare_short_rows,
    "pipelines": prepare_pipelines,
    "estimators": prepare_estimators,
    "topics": prepare_topics,
    "executor": prepare_executor,
    "dask": prepare_dask,
}


def time_call(call: Call) -> list[float]:
    """Return the median wall time, and the CPU time of this process and of its children."""
    samples, start_times = [], os.times()
    for _ in range(call.repeat_count):
        start = time.perf_counter()
        call.function()
        samples.append(time.perf_counter() - start)
    user, system, child_user, child_system, _ = np.subtract(os.times(), start_times)
    return [median(samples), user + system, child_user + child_system]


def main(workload_name: str, library_name: str, *paths: str) -> None:
    workload = WORKLOADS[workload_name](library_name == "sklearn", *map(Path, paths))
    print(json.dumps(list(workload)), flush=True)
    for line in sys.stdin:
        print(json.dumps(time_call(workload[json.loads(line)])), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
