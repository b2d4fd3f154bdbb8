import ast
from pathlib import Path

import vjdetect

PACKAGE = Path(vjdetect.__file__).parent
# A module may import from its own layer and from those after it.
LAYERS = [
    "__main__", "freezing", "cli", "patching", "batch", "inspection", "training", "evaluation",
    "video", "transformer", "detection", "formats", "data", "boosting", "model", "cascade",
    "verifier", "kernels", "features", "threads", "errors",
]  # fmt: skip


def imports():
    """(file, dotted name) for everything that the package imports."""
    for path in PACKAGE.rglob("*.py"):
        file = path.relative_to(PACKAGE)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = ["vjdetect", *file.parts][: -node.level] if node.level else []
                base += node.module.split(".") if node.module else []
                yield from ((file, [*base, alias.name]) for alias in node.names)


def test_imports_point_down():
    upward = {
        (file.as_posix(), name[1])
        for file, name in imports()
        if name[0] == "vjdetect"
        and LAYERS.index(name[1]) < LAYERS.index(file.parts[0].removesuffix(".py"))
    }
    assert not upward


def test_each_library_stays_in_its_home():
    homes = {
        "numba": {"kernels"},
        "llvmlite": {"kernels"},
        "cv2": {"video", "patching"},
        "typer": {"cli"},
    }
    strays = [
        (file, name)
        for file, name in imports()
        if name[0] in homes and file.parts[0] not in homes[name[0]]
    ]
    assert not strays
