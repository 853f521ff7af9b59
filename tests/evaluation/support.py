"""Helpers for the tests of evaluation."""

import numpy as np
import pandas as pd

from spamnb import evaluate
from spamnb.evaluation.ranking import Ranking


def build_ranking(log_odds, is_spam):
    return Ranking(np.array(log_odds, float), np.array(is_spam, bool), np.arange(len(is_spam)))


def generate_topic_texts(class_names, class_size=8):
    """Return texts and labels. A text has its class's word, or sometimes the next class's."""
    generator = np.random.default_rng(0)
    class_indices = np.arange(len(class_names)).repeat(class_size)
    uses_next_class = generator.random((len(class_indices), 3)) < 0.35
    words = (class_indices[:, None] + uses_next_class) % len(class_names)
    texts = [" ".join(f"word{w}" for w in row) + f" row{n}" for n, row in enumerate(words)]
    return texts, [class_names[index] for index in class_indices]


def generate_random_texts(count, vocabulary_size=500):
    """Return texts of eight words without digits, and labels that do not depend on them."""
    generator = np.random.default_rng(0)
    letters = generator.choice(list("bcdfghklmnprstvw"), (vocabulary_size, 7))
    texts = generator.choice(list(map("".join, letters)), (count, 8))
    return list(map(" ".join, texts)), generator.choice(["a", "b", "c"], count).tolist()


def write_text_table(path, texts, labels):
    pd.DataFrame({"text": texts, "label": labels}).to_csv(path, index=False)
    return path


def evaluate_multinomial(texts, labels, **options):
    return evaluate(messages=texts, labels=labels, algorithm="multinomial", seed=0, **options)
