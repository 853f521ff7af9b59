import subprocess
import sys

from tests.support import SPAM


def _list_imported_modules(code):
    script = f"import sys; {code}; print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_importing_the_package_loads_no_library():
    assert "numpy" not in _list_imported_modules("import spamnb")


def test_classifying_needs_neither_scipy_nor_scikit_learn(model):
    imported = _list_imported_modules(
        f"import spamnb; spamnb.SpamFilter({str(model)!r}).classify({SPAM!r})"
    )
    assert not {"scipy", "sklearn", "multiprocessing"} & set(imported)
