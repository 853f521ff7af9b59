"""Measure the recipe of docs/embeddings.md on Banking77.

python scripts/embeddings.py CORPORA
"""

import argparse
import re
from pathlib import Path

import numpy as np
import pandas as pd

PAGE = Path(__file__).parent.parent / "docs/embeddings.md"
EXAMPLES_PER_CLASS, SAMPLE_COUNT = 10, 5


def read_code_blocks():
    """Return the page's Python: the recipe, and then an example of its use."""
    return re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)


def load_recipe():
    """Run the recipe, and return its names. Its `embed_texts` then embeds each text only once."""
    exec(read_code_blocks()[0], recipe := {"__name__": "recipe"})
    embed_texts, vectors = recipe["embed_texts"], {}

    def embed_with_cache(texts):
        new_texts = [text for text in texts if text not in vectors]
        vectors.update(zip(new_texts, embed_texts(new_texts), strict=True))
        return np.array([vectors[text] for text in texts])

    recipe["embed_texts"] = embed_with_cache
    return recipe


def read_banking77(corpora):
    """Return the training table and the test table."""
    return [pd.read_csv(corpora / f"topics/banking77_{name}.csv") for name in ("train", "test")]


def sample_rows(table, seed):
    """Return `EXAMPLES_PER_CLASS` random rows of each class."""
    return table.groupby("category").sample(EXAMPLES_PER_CLASS, random_state=seed)


def measure_recipe(recipe, train, test):
    """Return the error rates on `test` of each model, and the product's mean top probability."""
    model = recipe["ProductClassifier"]().fit(train.text, train.category)
    vectors = recipe["embed_texts"](test.text)
    return {
        "tokens": 1 - model.token_model_.score(test.text, test.category),
        "embeddings": np.mean(model.embedding_model_.predict(vectors) != test.category),
        "product": 1 - model.score(test.text, test.category),
        "confidence": model.predict_proba(test.text).max(axis=1).mean(),
        "C": model.embedding_model_.best_params_["C"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    train, test = read_banking77(parser.parse_args().corpora)
    tables = {f"seed {seed}": sample_rows(train, seed) for seed in range(SAMPLE_COUNT)}
    recipe = load_recipe()
    results = pd.DataFrame.from_dict(
        {name: measure_recipe(recipe, table, test) for name, table in tables.items()}, "index"
    )
    results.loc["mean"] = results.mean()
    results.loc["all"] = measure_recipe(recipe, train, test)
    print(results.round(4))


if __name__ == "__main__":
    main()
