"""Write models, exports, saved estimators and pickles, and record what spamnb returns for them.

    RELEASE_PYTHON scripts/write_fixtures.py OUTPUT_DIRECTORY

Run with spamnb 0.2, this wrote tests/fixtures/format2. The compatibility tests apply the same
recipes to those files with the current code, and compare the results with the recorded ones.
Only the public API and the commands are used, so that every release can run the recipes.
"""

import argparse
import csv
import json
import lzma
import pickle
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import spamnb
from spamnb import SpamFilter, TextClassifier, Vectorizer

ROOT = Path(__file__).resolve().parent.parent
INPUT_DIRECTORY = ROOT / "tests/fixtures/format2/inputs"

# Models store the paths of their sources, so these are relative to the working directory.
MAIL = "corpora/email"
TICKETS = "corpora/tables/tickets.csv"
MIXED_TABLE = "inputs/mixed.csv"
SPAM_PROBES = "inputs/spam_probes.csv"
TICKET_PROBES = "inputs/ticket_probes.csv"
UPDATE_MESSAGE = "inputs/update.eml"

# Takes the arguments of `spamnb`, and returns the finished process with its output as bytes.
CommandRunner = Callable[..., subprocess.CompletedProcess[bytes]]


def link_inputs(directory: Path) -> None:
    """Make the recipes' relative input paths valid in `directory`."""
    (directory / "corpora").symlink_to(ROOT / "corpora")
    (directory / "inputs").symlink_to(INPUT_DIRECTORY)


def read_column(path: str, name: str = "text") -> list[str]:
    with open(path, encoding="utf-8", newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


def to_json_value(value: Any) -> Any:
    """Return `value` as it would be after a round trip through JSON."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


@dataclass(frozen=True)
class ModelRecipe:
    """How to build, update and query the model file `NAME.db` in the working directory.

    steps: the commands that build the model, or functions that take its path.
    retraining: a command over data that the model already holds, if it has one.
    update: a command that adds one message.
    probes: the sources to classify and explain.
    base: the name of the recipe whose model is the base of this one.
    """

    name: str
    steps: Sequence[str | Callable[[str], None]]
    retraining: str | None = f"train {MAIL}"
    update: str | Callable[[str], None] = f"train --spam {UPDATE_MESSAGE}"
    probes: str = f"{SPAM_PROBES} {UPDATE_MESSAGE} {MAIL}/ham/07.eml {MAIL}/spam/07.eml"
    base: str | None = None
    is_feature_table: bool = False

    @property
    def path(self) -> str:
        return f"{self.name}.db"

    def run_command(self, run: CommandRunner, command: str) -> bytes:
        """Run `command` on this model, and return its standard output."""
        arguments = [*shlex.split(command), "--model", self.path]
        if self.base and arguments[0] not in ("info", "export", "import"):
            arguments += ["--base", f"{self.base}.db"]
        return run(*arguments).stdout

    def run_json(self, run: CommandRunner, command: str) -> list[Any]:
        return list(map(json.loads, self.run_command(run, f"{command} --json").splitlines()))

    def apply_step(self, run: CommandRunner, step: str | Callable[[str], None]) -> None:
        if isinstance(step, str):
            self.run_command(run, step)
        else:
            step(self.path)

    def build_model(self, run: CommandRunner) -> None:
        for step in self.steps:
            self.apply_step(run, step)

    def query_model(self, run: CommandRunner) -> dict[str, Any]:
        """Return the output of each command that only reads the model."""
        (info,) = self.run_json(run, "info")
        del info["path"]
        results = {"info": info, "verdicts": self.run_json(run, f"classify {self.probes}")}
        if not self.is_feature_table:
            results["explanations"] = self.run_json(run, f"explain {self.probes} --top 3")
        if not (self.is_feature_table or self.base):  # 0.2's `audit` has no --base option.
            results["audit"] = self.run_json(run, "audit")
        return results


def learn_texts(path: str) -> None:
    """Add messages whose labels come from a program, the third kind of `standing`."""
    SpamFilter(path).learn(["Win a free cruise now!", "See you at the meeting"], ["spam", "ham"])


def learn_numbered_tickets(path: str | None) -> SpamFilter:
    numbers = {"account": 10, "billing": 20, "delivery": 30, "repairs": 40}
    spam_filter = SpamFilter(path)
    spam_filter.learn(read_column(TICKETS), [numbers[t] for t in read_column(TICKETS, "team")])
    return spam_filter


def learn_numbered_ticket(path: str) -> None:
    SpamFilter(path).learn("My password is broken and I want a refund", 40)


def create_table_recipe(algorithm: str, table: str) -> ModelRecipe:
    training = f"train corpora/tables/{table}.csv --algorithm {algorithm}"
    update, probes = f"train inputs/{table}_update.csv", f"inputs/{table}_probes.csv"
    return ModelRecipe(algorithm, [training], training, update, probes, is_feature_table=True)


create_ticket_recipe = partial(
    ModelRecipe,
    retraining=f"train {TICKETS}",
    update="train inputs/ticket_update.csv",
    probes=TICKET_PROBES,
)
create_mixed_recipe = partial(ModelRecipe, retraining=f"train {MIXED_TABLE}")

MODEL_RECIPES = [
    *(
        ModelRecipe(algorithm, [f"train {MAIL} --algorithm {algorithm}"])
        for algorithm in ("default", "nbsvm", "bernoulli", "multinomial", "complement")
    ),
    create_table_recipe("categorical", "li_hang"),
    create_table_recipe("gaussian", "iris"),
    ModelRecipe(
        "textbook_options",
        [
            f"train {MAIL} --algorithm multinomial --features set --tokenizer simple"
            " --alpha 0.5 --prior-alpha 2"
        ],
    ),
    ModelRecipe(
        "corrections",
        [
            f"train {MAIL}",
            f"train {MAIL}",  # Fills the `seen` table.
            f"forget {MAIL}/spam/20.eml",
            learn_texts,
            f"train --ham {MAIL}/spam/19.eml",
            f"train --spam {MAIL}/spam/18.eml",
        ],
        retraining=f"train --ham {MAIL}/ham",
    ),
    ModelRecipe(
        "user",
        [f"train {MIXED_TABLE}", f"train --ham {MAIL}/spam/07.eml"],
        retraining=f"train {MIXED_TABLE}",
        base="default",
    ),
    create_ticket_recipe(
        "topics",
        [f"train {TICKETS}", lambda path: SpamFilter(path).learn("Are you hiring?", "jobs")],
    ),
    create_ticket_recipe("topics_complement", [f"train {TICKETS} --algorithm complement"]),
    create_ticket_recipe(
        "topics_numeric", [learn_numbered_tickets], retraining=None, update=learn_numbered_ticket
    ),
    # Some rows of this table look like mail. In 0.2 their ids depend on whether the model holds
    # mail, so `table_mail_table` has those rows twice.
    create_mixed_recipe("table", [f"train {MIXED_TABLE}"]),
    create_mixed_recipe("mail_table", [f"train {MAIL}", f"train {MIXED_TABLE}"]),
    create_mixed_recipe(
        "table_mail_table", [f"train {MIXED_TABLE}", f"train {MAIL}", f"train {MIXED_TABLE}"]
    ),
]


@dataclass(frozen=True)
class ObjectRecipe:
    """How to build, query and update an object that is stored with `save`, or with pickle.

    query: takes the object, and returns its results by name.
    update: trains it further; None if it cannot be trained incrementally.
    """

    name: str
    class_name: str
    build: Callable[[], Any]
    query: Callable[[Any], dict[str, Any]]
    update: Callable[[Any], object] | None
    is_pickled: bool = False

    @property
    def path(self) -> str:
        return f"{self.name}.pickle" if self.is_pickled else f"{self.name}.npz"

    def save_object(self, instance: Any) -> None:
        if self.is_pickled:
            Path(self.path).write_bytes(pickle.dumps(instance))
        else:
            instance.save(self.path)

    def load_object(self) -> Any:
        if self.is_pickled:
            return pickle.loads(Path(self.path).read_bytes())
        return getattr(spamnb, self.class_name).load(self.path)

    def query_object(self, instance: Any) -> Any:
        return to_json_value(self.query(instance))


def create_classifier_recipe(
    name: str, class_name: str, classes: Sequence[str | int], **parameters: Any
) -> ObjectRecipe:
    """Return a recipe that fits a classifier on 60 rows of a random count matrix."""
    # Unlike `default_rng`, `RandomState` gives the same numbers in every NumPy version.
    generator = np.random.RandomState(0)
    class_indices = np.arange(72) % len(classes)
    X = generator.poisson(generator.gamma(1.0, 0.8, (len(classes), 20))[class_indices])
    y = np.array(classes)[class_indices]
    classifier_class = getattr(spamnb, class_name)

    def query_classifier(classifier: Any) -> dict[str, Any]:
        return {
            "repr": repr(classifier),
            "classes": classifier.classes_,
            "predictions": classifier.predict(X[66:]),
            "log_probabilities": classifier.predict_log_proba(X[66:]),
        }

    def update_classifier(classifier: Any) -> None:
        classifier.partial_fit(X[60:66], y[60:66])

    return ObjectRecipe(
        name,
        class_name,
        lambda: classifier_class(**parameters).fit(X[:60], y[:60]),
        query_classifier,
        update_classifier if hasattr(classifier_class, "partial_fit") else None,
    )


def create_vectorizer_recipe(name: str, **parameters: Any) -> ObjectRecipe:
    def build_vectorizer() -> Vectorizer:
        texts = read_column(TICKETS)
        return Vectorizer(**parameters).partial_fit(texts[:15]).partial_fit(texts[15:30])

    def query_vectorizer(vectorizer: Vectorizer) -> dict[str, Any]:
        matrix = vectorizer.transform(read_column(TICKET_PROBES)).sorted_indices()
        return {
            "repr": repr(vectorizer),
            "tokenizer": vectorizer.tokenizer_,
            "tokens": vectorizer.get_feature_names_out(),
            "matrix": [matrix.dtype.name, matrix.indptr, matrix.indices, matrix.data],
        }

    # A token below `min_df` reaches it here only if the file kept its document count.
    def update_vectorizer(vectorizer: Vectorizer) -> None:
        vectorizer.partial_fit(read_column(TICKETS)[30:45])

    return ObjectRecipe(name, "Vectorizer", build_vectorizer, query_vectorizer, update_vectorizer)


def create_text_classifier_recipe(
    name: str, table: str, label_column: str, probes: str, is_pickled: bool = False
) -> ObjectRecipe:
    def build_classifier() -> TextClassifier:
        return TextClassifier(alpha=0.5).fit(read_column(table), read_column(table, label_column))

    def query_classifier(classifier: TextClassifier) -> dict[str, Any]:
        texts = read_column(probes)
        return {
            "repr": repr(classifier),
            "classes": classifier.classes_,
            "predictions": classifier.predict(texts),
            "probabilities": classifier.predict_proba(texts),
            "strongest": classifier.strongest_features(3),
            "explanation": classifier.explain(texts[0], 3),
        }

    def update_classifier(classifier: TextClassifier) -> None:
        classifier.partial_fit(read_column(probes)[2:3], classifier.classes_[-1:])

    steps = build_classifier, query_classifier, update_classifier
    return ObjectRecipe(name, "TextClassifier", *steps, is_pickled=is_pickled)


def create_filter_recipe(
    name: str, build: Callable[[], SpamFilter], probes: str, update_label: str | int
) -> ObjectRecipe:
    def query_filter(spam_filter: SpamFilter) -> dict[str, Any]:
        texts = read_column(probes)
        settings = spam_filter.info()["settings"]
        return {
            # Format 2 has no task.
            "settings": {name: value for name, value in settings.items() if name != "task"},
            "messages": list(spam_filter.messages.items()),
            "verdicts": list(spam_filter.classify_many(texts)),
            "explanation": spam_filter.explain(texts[0], 3),
        }

    def update_filter(spam_filter: SpamFilter) -> None:
        spam_filter.learn(read_column(probes)[2], update_label)

    return ObjectRecipe(name, "SpamFilter", build, query_filter, update_filter, is_pickled=True)


def build_mail_filter(**parameters: Any) -> SpamFilter:
    spam_filter = SpamFilter(**parameters)
    spam_filter.train(MAIL)
    return spam_filter


def build_user_filter() -> SpamFilter:
    # Under these cut-offs, probes that are unsure by default get another label.
    spam_filter = SpamFilter(base=build_mail_filter(), spam_cutoff=0.6, ham_cutoff=0.55)
    spam_filter.learn(Path(MAIL, "spam/07.eml"), "ham")
    return spam_filter


TWO_CLASSES, THREE_CLASSES = ["ham", "spam"], [3, 5, 8]

OBJECT_RECIPES = [
    create_classifier_recipe("bernoulli", "BernoulliNB", TWO_CLASSES, alpha=0.5, binarize=1.0),
    create_classifier_recipe("multinomial", "MultinomialNB", THREE_CLASSES, prior_alpha=2.0),
    create_classifier_recipe("complement", "ComplementNB", THREE_CLASSES, norm=True),
    create_classifier_recipe("categorical", "CategoricalNB", TWO_CLASSES, fit_prior=False),
    create_classifier_recipe("gaussian", "GaussianNB", THREE_CLASSES, var_smoothing=0.01),
    create_classifier_recipe("corrected_2_classes", "CorrectedNB", TWO_CLASSES),
    create_classifier_recipe("corrected_3_classes", "CorrectedNB", THREE_CLASSES, alpha=0.5),
    create_classifier_recipe("nbsvm_2_classes", "NBSVM", TWO_CLASSES, C=2.0),
    create_classifier_recipe("nbsvm_3_classes", "NBSVM", THREE_CLASSES),
    create_vectorizer_recipe("vectorizer", min_df=2, ngram_range=(1, 2)),
    create_vectorizer_recipe(
        "vectorizer_options", tokenizer="simple", binary=True, stop_words="english", dtype=np.int32
    ),
    create_text_classifier_recipe("text_classifier_topics", TICKETS, "team", TICKET_PROBES),
    create_text_classifier_recipe("text_classifier_spam", MIXED_TABLE, "label", SPAM_PROBES),
    create_text_classifier_recipe(
        "text_classifier", TICKETS, "team", TICKET_PROBES, is_pickled=True
    ),
    create_filter_recipe("spam_filter", build_mail_filter, SPAM_PROBES, "spam"),
    create_filter_recipe(
        "spam_filter_options",
        partial(build_mail_filter, algorithm="multinomial", features="set", alpha=0.5),
        SPAM_PROBES,
        "spam",
    ),
    create_filter_recipe("spam_filter_user", build_user_filter, SPAM_PROBES, "spam"),
    create_filter_recipe(
        "spam_filter_numeric", partial(learn_numbered_tickets, None), TICKET_PROBES, 40
    ),
]


def run_process(*arguments: str) -> subprocess.CompletedProcess[bytes]:
    command = [sys.executable, "-m", "spamnb", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True)


def write_compressed(path: Path, contents: bytes) -> None:
    Path(f"{path}.xz").write_bytes(lzma.compress(contents))


def write_results(path: Path, results: dict[str, Any]) -> None:
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in results.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def write_model_fixture(recipe: ModelRecipe, directory: Path) -> None:
    recipe.build_model(run_process)
    contents = Path(recipe.path).read_bytes()
    write_compressed(directory / recipe.path, contents)
    export = recipe.run_command(run_process, "export -")
    write_compressed(directory / f"{recipe.name}.jsonl", export)
    results = {"stored": recipe.query_model(run_process)}
    recipe.apply_step(run_process, recipe.update)
    results["updated"] = recipe.query_model(run_process)
    write_results(directory / f"{recipe.name}.json", results)
    # A later recipe may use this model as its base.
    Path(recipe.path).write_bytes(contents)


def write_object_fixture(recipe: ObjectRecipe, directory: Path) -> None:
    recipe.save_object(recipe.build())
    write_compressed(directory / recipe.path, Path(recipe.path).read_bytes())
    instance = recipe.load_object()
    results = {"stored": recipe.query_object(instance)}
    if recipe.update:
        recipe.update(instance)
        results["updated"] = recipe.query_object(instance)
    write_results(directory / f"{recipe.name}.json", results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output_directory", type=Path)
    output_directory = parser.parse_args().output_directory.resolve()
    model_directory, object_directory = output_directory / "models", output_directory / "objects"
    if model_directory.exists() or object_directory.exists():
        parser.error(f"{output_directory} already has fixtures, which must not be regenerated")
    model_directory.mkdir(parents=True)
    object_directory.mkdir()
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        link_inputs(Path(working_directory))
        for model_recipe in MODEL_RECIPES:
            write_model_fixture(model_recipe, model_directory)
        for object_recipe in OBJECT_RECIPES:
            write_object_fixture(object_recipe, object_directory)


if __name__ == "__main__":
    main()
