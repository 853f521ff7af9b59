"""Choose the form of the kernels, before any test imports them."""

import os
import runpy
import sys
from importlib.util import spec_from_file_location
from pathlib import Path

import pytest

ROOT = Path(__file__).parent
KERNEL_PATHS = {
    name: ROOT / f"{name.replace('.', '/')}.py"
    for name in runpy.run_path(str(ROOT / "spamnb/kernels.py"))["KERNEL_MODULES"]
}


class KernelSourceFinder:
    @staticmethod
    def find_spec(name, path, target=None):
        return spec_from_file_location(name, KERNEL_PATHS[name]) if name in KERNEL_PATHS else None


# Set before `tests/conftest.py` imports the package, which is earlier than any pytest hook.
if os.environ.get("SPAMNB_TEST_UNCOMPILED"):
    sys.meta_path.insert(0, KernelSourceFinder)
else:
    for source in KERNEL_PATHS.values():
        extensions = source.parent.glob(f"{source.stem}.{sys.implementation.cache_tag}*.so")
        if any(each.stat().st_mtime < source.stat().st_mtime for each in extensions):
            raise pytest.UsageError(f"{source} has changed: run `setup.py build_ext --inplace`")
