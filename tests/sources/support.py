"""Helpers for the tests of sources."""

import io
import sys
import zipfile
from importlib import import_module

from spamnb import read_sources
from spamnb.sources.options import ReadOptions
from spamnb.sources.reader import Sources
from tests.support import HAM, write_files

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def read_labels(*sources, **options):
    return {
        message.source.rpartition("/")[2]: message.label
        for message in read_sources(*sources, **options)
    }


def read_training_labels(*paths, **options):
    sources = Sources(paths, ReadOptions(**options))
    return {message.source.rpartition("/")[2]: message.label for message in sources.read_labelled()}


def write_copies(directory, names, content=HAM):
    return write_files(directory, dict.fromkeys(names.split(), content))


def build_zip(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()
