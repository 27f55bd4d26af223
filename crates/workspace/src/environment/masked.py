"""Stands in place of an installed copy of the repository's own code, and imports as if that copy were not there."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def is_masked(folder: str, name: str) -> bool:
    files = [os.path.join(folder, name + ending) for ending in (".py", "/__init__.py")]
    return any(os.path.exists(file) and os.path.samefile(file, __file__) for file in files)


def import_from_elsewhere() -> None:
    parent, _, name = __name__.rpartition(".")
    folders = sys.modules[parent].__path__ if parent else sys.path
    spec = PathFinder.find_spec(__name__, [folder for folder in folders if not is_masked(folder, name)])
    if spec is None:
        raise ModuleNotFoundError(f"No module named {__name__!r}", name=__name__)
    module = sys.modules[__name__] = module_from_spec(spec)
    if spec.loader:
        spec.loader.exec_module(module)


import_from_elsewhere()
