"""Compile the kernels. Without a C compiler, the package is installed without them."""

import os
import runpy

from Cython.Build import cythonize
from setuptools import Extension, setup

modules = runpy.run_path("spamnb/kernels.py")["KERNEL_MODULES"]
# Debug information slows the build, and enlarges the modules.
flags = [] if os.name == "nt" or "CFLAGS" in os.environ else ["-O2", "-g0"]
extensions = cythonize(
    [
        Extension(name, [name.replace(".", "/") + ".py"], extra_compile_args=flags)
        for name in modules
    ],
    build_dir="build/cython",
    language_level=3,
    # The hints suggest turning bounds checks off.
    compiler_directives={"show_performance_hints": False},
)
for extension in extensions:
    extension.optional = True
setup(ext_modules=extensions, options={"build_ext": {"parallel": os.cpu_count()}})
