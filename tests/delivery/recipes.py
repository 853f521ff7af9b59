"""Extract configuration files and scripts from the code blocks of the manual."""

import re

from tests.support import ROOT, SPAMNB_EXECUTABLE


def read_recipe(name, path_replacements=()):
    """Return the block whose first comment ends in `name`, with `path_replacements` applied."""
    manual = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    (block,) = re.findall(rf"```\w*\n((?:#!.*\n)?# \S*{re.escape(name)}\n(?s:.*?))```", manual)
    replacements = {"/usr/local/bin/spamnb": SPAMNB_EXECUTABLE, **dict(path_replacements)}
    for documented_path, test_path in replacements.items():
        block = block.replace(documented_path, str(test_path))
    return block


def install_recipe(name, path, path_replacements=()):
    """Write the recipe `name` to `path` as an executable file, and return `path`."""
    path.write_text(read_recipe(name, path_replacements))
    path.chmod(0o755)
    return path
