import ast
from pathlib import Path

import vjdetect

PACKAGE = Path(vjdetect.__file__).parent
ROOT = Path(__file__).resolve().parents[1]
# A module may import from its own layer and from those after it.
LAYERS = [
    "__main__", "freezing", "cli", "patching", "batch", "training", "inspection", "evaluation",
    "video", "transformer", "detection", "formats", "data", "boosting", "cascade",
    "verifier", "kernels", "features", "threads", "errors",
]  # fmt: skip


def imports(folder=PACKAGE):
    """(file, dotted name) for everything that the code in a folder imports."""
    for path in folder.rglob("*.py"):
        file = path.relative_to(folder)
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


def test_a_script_imports_from_no_other_folder_of_scripts():
    """Only the tests have all these folders on their path, so nothing else would notice."""
    folders = [ROOT / name for name in ("benchmarks", "examples", "scripts", "tests")]
    homes = [(path.stem, folder) for folder in folders for path in folder.glob("*.py")]
    assert len(dict(homes)) == len(homes), "two of these modules have one name"
    strays = [
        (file, name[0])
        for folder in folders[:-1]
        for file, name in imports(folder)
        if dict(homes).get(name[0], folder) != folder
    ]
    assert not strays


def test_tests_import_shared_code_by_its_bare_name():
    strays = [
        (file, name)
        for file, name in imports(ROOT / "tests")
        if name[0] in ("conftest", "tests") or name[0].startswith("test_")
    ]
    assert not strays
