"""Stands in place of an installed copy of the repository's own code, which must never be what is tested."""

import os
import sys

# A folder that has lost its `__init__.py` is still a package, but Python would prefer this one to it.
_parent, _, _name = __name__.rpartition(".")
_above = sys.modules[_parent].__path__ if _parent else sys.path
_own = os.path.dirname(__file__)
__path__ = [_it for _it in (os.path.join(_place, _name) for _place in _above) if _it != _own and os.path.isdir(_it)]
__path__ = [_it for _it in __path__ if not os.path.exists(os.path.join(_it, "__init__.py"))]
if not __path__:
    raise ModuleNotFoundError(f"No module named {__name__!r}", name=__name__)
