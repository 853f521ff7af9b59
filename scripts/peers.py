"""The classifiers that spamnb is compared with: bogofilter and scikit-learn pipelines.

The speed benchmark also runs this file, as a typical scikit-learn script:

    peers.py train-svm|folds|holdouts DIRECTORY

scikit-learn is imported inside each function, so that a timed run loads only what it uses.
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from corpus import CJK_RANGES, extract_plain_text, list_labelled_files

_TOKEN_PATTERN = rf"[{CJK_RANGES}$£€!]|[^\W{CJK_RANGES}]{{2,}}"


def create_naive_bayes_pipeline() -> Any:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    return make_pipeline(CountVectorizer(), MultinomialNB())


def create_svm_pipeline() -> Any:
    """Return a linear SVM on the sublinear tf-idf of words and word pairs."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(
        token_pattern=_TOKEN_PATTERN, ngram_range=(1, 2), min_df=2, sublinear_tf=True
    )
    return make_pipeline(words, LinearSVC(random_state=0))


def create_topic_pipeline() -> Any:
    """Return a linear SVM on the sublinear tf-idf of words, pairs and character 2- to 5-grams."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))
    characters = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 5))
    return make_pipeline(make_union(words, characters), LinearSVC(random_state=0))


def vectorize_four_grams(path: Path) -> Any:
    """Return a message's binary character 4-grams as one sparse row of norm 1.

    The features follow Sculley and Wachman (2007). They come from the first 3,000 characters of
    the plain text and, for raw mail, also from the last 1,500.
    """
    from sklearn.feature_extraction.text import HashingVectorizer

    text = extract_plain_text(path)
    excerpt = text[:3000] + ("" if path.suffix == ".txt" else text[3000:][-1500:])
    vectorizer = HashingVectorizer(
        analyzer="char", ngram_range=(4, 4), binary=True, alternate_sign=False, n_features=1 << 22
    )
    return vectorizer.transform([excerpt])


def score_with_bogofilter(
    ham: Sequence[bytes], spam: Sequence[bytes], test: Sequence[bytes]
) -> np.ndarray:
    """Train a new word list on `ham` and `spam`, and return the spamicity of each of `test`."""
    with tempfile.TemporaryDirectory() as directory:

        def run_bogofilter(option: str, messages: Sequence[bytes]) -> str:
            paths = [Path(directory, f"{index}.eml") for index in range(len(messages))]
            for path, message in zip(paths, messages, strict=True):
                path.write_bytes(message)
            command = ["bogofilter", "-C", "-d", directory, "-b", option]
            path_list = "".join(f"{path}\n" for path in paths)
            return subprocess.run(command, input=path_list, text=True, capture_output=True).stdout

        run_bogofilter("-n", ham)
        run_bogofilter("-s", spam)
        scores = dict(line.split() for line in run_bogofilter("-TT", test).splitlines())
        return np.array([float(scores[f"{directory}/{index}.eml"]) for index in range(len(test))])


def main(task: str, directory: Path) -> None:
    from sklearn.model_selection import ShuffleSplit, StratifiedKFold

    paths, is_spam = list_labelled_files(directory)
    texts = np.array([extract_plain_text(path) for path in paths], object)
    if task == "train-svm":
        create_svm_pipeline().fit(texts, is_spam)
        return
    splitter = (
        StratifiedKFold(10, shuffle=True) if task == "folds" else ShuffleSplit(1000, test_size=10)
    )
    errors = [
        create_naive_bayes_pipeline().fit(texts[train], is_spam[train]).predict(texts[test])
        != is_spam[test]
        for train, test in splitter.split(texts, is_spam)
    ]
    print(np.concatenate(errors).mean())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
