"""The manual's examples run, its links resolve, and it matches the public interface."""

import ast
import doctest
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys

import numpy
import pytest

import spamnb
from spamnb.cli.main import COMMANDS
from spamnb.cli.main import spamnb as command_group
from tests.support import ROOT, SAMPLE_MAIL_DIRECTORY, SPAM

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "corpora/README.md"]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
API_REFERENCE = (ROOT / "docs/api.md").read_text(encoding="utf-8")
API_SECTIONS = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", API_REFERENCE, re.MULTILINE))


def extract_anchors(page):
    """Return the URL fragment of each heading in `page`."""
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def extract_table_entries(section, column_title):
    """Return the code spans in the first column of the tables that start with `column_title`."""
    tables = re.findall(rf"^\| {column_title} \|.*\n((?:\|.*\n)+)", section, re.MULTILINE)
    first_cells = " ".join(row.split("|")[1] for row in "".join(tables).splitlines())
    return re.findall(r"`([^`]+)`", first_cells)


def parse_signature(text):
    """Return the name and the `inspect.Signature` of a string such as `fit(X, y=None)`."""
    source = f"def {text}: pass"
    name, namespace = ast.parse(source).body[0].name, {"numpy": numpy}
    exec(source, namespace)
    return name, inspect.signature(namespace[name])


def assert_signature_matches(documented, function):
    """Compare the parameters' names, kinds and defaults. A default of `...` matches any."""
    actual = inspect.signature(function).parameters
    assert list(documented.parameters) == list(actual), function
    for name, parameter in documented.parameters.items():
        assert parameter.kind == actual[name].kind, (function, name)
        assert parameter.default in (..., actual[name].default), (function, name)


@pytest.fixture(scope="module")
def instances_by_section():
    """Map each section of the API reference to the objects that must have its members."""
    spam_filter = spamnb.SpamFilter()
    spam_filter.train(SAMPLE_MAIL_DIRECTORY)
    explanation = spam_filter.explain(SPAM)
    spam_filter.learn(SAMPLE_MAIL_DIRECTORY / "spam/01.eml", "ham")
    texts, matrix, labels = ["late goal", "hot soup"] * 3, [[1, 0], [0, 1]] * 3, ["a", "b"] * 3
    naive_bayes = [
        getattr(spamnb, f"{name}NB")().fit(matrix, labels)
        for name in ("Bernoulli", "Multinomial", "Complement", "Categorical", "Gaussian")
    ]
    svms = [spamnb.CorrectedNB().fit(matrix, labels), spamnb.NBSVM().fit(matrix, labels)]
    text_classifier = spamnb.TextClassifier().fit(texts, labels)
    vectorizer = spamnb.Vectorizer().fit(texts)
    return {
        "SpamFilter": [spam_filter],
        "TextClassifier": [text_classifier],
        "read_sources": list(spamnb.read_sources(SAMPLE_MAIL_DIRECTORY)),
        "Tokenizer": [spamnb.Tokenizer()],
        "Vocabulary": [spamnb.Vocabulary()],
        "Vectorizer": [vectorizer],
        "Naive Bayes estimators": naive_bayes,
        "CorrectedNB and NBSVM": svms,
        "Prediction methods": [*naive_bayes, *svms, text_classifier],
        "Common estimator methods": [*naive_bayes, *svms, text_classifier, vectorizer],
        "Verdict": [explanation.verdict],
        "Explanation": [explanation],
        "Clue": explanation.clues,
        "Audit result": spam_filter.audit(),
        "Evaluation": [spamnb.evaluate(SAMPLE_MAIL_DIRECTORY, seed=1)],
    }


@pytest.mark.parametrize(
    "page", [page for page in PAGES if b">>>" in page.read_bytes()], ids=lambda page: page.name
)
def test_doctests_in_page_pass(page, tmp_path, monkeypatch):
    (tmp_path / "corpora").symlink_to(ROOT / "corpora")
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8").replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert attempted and not failed


def test_doctests_in_docstrings_pass():
    names = [module.name for module in pkgutil.walk_packages(spamnb.__path__, "spamnb.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 10
    assert not any(result.failed for result in results)


def test_every_command_option_and_public_name_is_documented():
    options = {
        option
        for name in COMMANDS
        for parameter in command_group.get_command(None, name).params
        for option in parameter.opts
        if option.startswith("--")
    }
    expected = [*spamnb.__all__, *options, *(f"spamnb {name}" for name in COMMANDS)]
    assert [name for name in expected if name not in MANUAL] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve_to_files_and_headings(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    targets = [(page.parent / (path or page.name), anchor) for path, anchor in links]
    assert [path for path, _ in targets if not path.exists()] == []
    assert [
        (path, anchor) for path, anchor in targets if anchor and anchor not in extract_anchors(path)
    ] == []


@pytest.mark.parametrize("name", sorted(set(spamnb.__all__) - {"SpamnbError"}))
def test_api_reference_gives_signature_and_describes_every_parameter(name):
    pattern = re.compile(rf"^{name}\(.*?\)$", re.MULTILINE | re.DOTALL)
    (section,) = filter(pattern.search, API_SECTIONS.values())
    _, signature = parse_signature(pattern.search(section)[0])
    assert_signature_matches(signature, getattr(spamnb, name))
    described = extract_table_entries(section, "(?:Parameter|Attribute)")
    assert [parameter for parameter in signature.parameters if parameter not in described] == []


@pytest.mark.parametrize(
    "title", [title for title, section in API_SECTIONS.items() if "| Method |" in section]
)
def test_methods_in_api_reference_exist_with_same_signature(title, instances_by_section):
    methods = extract_table_entries(API_SECTIONS[title], "Method")
    assert methods and instances_by_section[title]
    for name, signature in map(parse_signature, methods):
        for instance in instances_by_section[title]:
            assert_signature_matches(signature, getattr(instance, name))


@pytest.mark.parametrize(
    "title", [title for title, section in API_SECTIONS.items() if "| Attribute |" in section]
)
def test_attributes_in_api_reference_exist(title, instances_by_section):
    attributes = extract_table_entries(API_SECTIONS[title], "Attribute")
    assert attributes and instances_by_section[title]
    for instance in instances_by_section[title]:
        assert [name for name in attributes if not hasattr(instance, name)] == []


def test_api_reference_lists_keys_of_model_description(instances_by_section):
    (spam_filter,) = instances_by_section["SpamFilter"]
    documented_keys = extract_table_entries(API_SECTIONS["Model description"], "Key")
    assert sorted(documented_keys) == sorted(spam_filter.info())


def test_textbook_script_prints_every_algorithm_with_every_feature_model():
    command = [
        sys.executable,
        ROOT / "scripts/textbook.py",
        SAMPLE_MAIL_DIRECTORY,
        "--repeats",
        "3",
    ]
    rows = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len({tuple(row.split()[:2]) for row in rows[1:]}) == 6
