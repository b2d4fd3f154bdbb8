"""Python runs this as it starts under `vjdetect run`. It patches `cv2` once that is imported.

Waiting costs a program that never imports `cv2` nothing, and lets one that does set OpenCV's
environment variables first.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any


class _PatchOnImport:
    """An import finder that leaves the finding to the others, and adds a step to the loading."""

    busy = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "cv2" or self.busy:
            return None
        self.busy = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.busy = False
        if spec and spec.loader:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: self._load(execute, module)
        return spec

    def _load(self, execute: Any, module: Any) -> None:
        self.busy = True  # The package imports its own extension under the same name.
        try:
            execute(module)
        finally:
            self.busy = False
        if find_spec("vjdetect"):
            import_module("vjdetect").patch_cv2()
        else:
            sys.stderr.write(f"vjdetect: not installed for {sys.executable}; cv2 is not patched\n")


def _run_hidden_sitecustomize() -> None:
    """Leave `sys.path` as the program expects it, and run the module that this one hides."""
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    this = sys.modules.pop(__name__)
    if find_spec(__name__):
        import_module(__name__)
    sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _PatchOnImport())
    _run_hidden_sitecustomize()
