"""Installs Kiln's hook when Python starts, and then runs any sitecustomize that this file hides.

`kiln run` puts this folder on PYTHONPATH, so this file must work in any Python, however old.
"""

import os
import sys

_OLDEST_HOOKED = (3, 9)
# The first version of Python in which a module can be run from its spec.
_OLDEST_CHAINED = (3, 5)


def _run_hidden_sitecustomize():
    # type: () -> None
    from importlib.machinery import PathFinder

    own = os.path.dirname(os.path.abspath(__file__))
    folders = [os.path.abspath(folder) for folder in sys.path]
    # Only later folders are searched, since a sitecustomize in an earlier folder may be running
    # this file.
    later = folders[folders.index(own) + 1 :] if own in folders else []
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


if sys.version_info >= _OLDEST_HOOKED:
    import _kiln_hook

    _kiln_hook.install()
if sys.version_info >= _OLDEST_CHAINED:
    _run_hidden_sitecustomize()
