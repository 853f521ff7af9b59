"""The kernels: modules of inner loops that Cython compiles, and that also run as plain Python."""

from importlib.util import find_spec

# `setup.py` compiles these.
KERNEL_MODULES = (
    "spamnb.classifiers.binary.sums",
    "spamnb.features.documents",
    "spamnb.features.fields",
    "spamnb.features.ngrams",
    "spamnb.features.spellings",
    "spamnb.features.tokens",
    "spamnb.features.words",
    "spamnb.mail.html.css",
    "spamnb.mail.html.markup",
    "spamnb.mail.html.style_sheets",
    "spamnb.mail.html.tags",
    "spamnb.mail.html.tree_walk",
    "spamnb.mail.links",
    "spamnb.mail.scanning",
    "spamnb.mail.word_set",
    "spamnb.parallel.batching",
    "spamnb.sparse.coordinates",
    "spamnb.sparse.keys",
    "spamnb.sparse.selection",
    "spamnb.storage.cell_runs",
)
COMPILER_ADVICE = (
    "the kernels are not compiled, so this is several times slower; install a C compiler and "
    "Python's headers (on Debian: gcc and python3-dev), and reinstall spamnb with --no-cache-dir"
)


def has_compiled_kernels() -> bool:
    """Return whether every kernel is imported from an extension module."""
    specs = map(find_spec, KERNEL_MODULES)
    return not any(spec and str(spec.origin).endswith(".py") for spec in specs)
