"""What the strict build of the manual cannot check."""

import inspect
import re

import pytest
import viola_jones
from walkthroughs import ROOT, check_page

import vjdetect

DOCS = ROOT / "docs"


@pytest.mark.parametrize("page", ["opencv.md", "method.md", "boosting.md"])
def test_the_page_shows_what_happens(page, tmp_path):
    check_page(DOCS / page, tmp_path)


def test_the_opencv_program_is_shown_whole():
    program = (ROOT / "examples" / "opencv_program.py").read_text().split("\n\n", 1)[1]
    assert f"```py\n{program}```" in (DOCS / "opencv.md").read_text()


def test_each_step_of_the_method_links_to_the_lesson_and_to_the_fast_code():
    steps = (DOCS / "method.md").read_text().split("\n## What the other")[0].split("\n## ")[1:]
    assert len(steps) == 8
    for step in steps:
        names, links = step.split("\nRead ")[1].split("(../examples/viola_jones.py)")
        names, paths = re.findall(r"`(\w+)`", names), re.findall(r"\]\((.+?)\)", links)
        assert names and all(callable(getattr(viola_jones, name)) for name in names)
        assert paths and all((DOCS / path).is_file() for path in paths)


def test_every_public_name_has_a_docstring():
    """The reference leaves out a member that has none."""
    public = {name: getattr(vjdetect, name) for name in vjdetect.__all__}
    for name, kind in list(public.items()):
        if inspect.isclass(kind):
            public |= {f"{name}.{key}": value for key, value in vars(kind).items() if key[0] != "_"}
    described = (inspect.isclass, inspect.isfunction, inspect.isdatadescriptor)
    bare = [
        name
        for name, value in public.items()
        if any(test(value) for test in described) and not value.__doc__
    ]
    assert not bare


def test_nothing_says_to_install_this_package_by_its_name():
    """It is not on PyPI, where the name would find nothing, or someone else's package."""
    folders = "benchmarks", "datasets", "docs", "examples", "models", "scripts", "vjdetect"
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.[mp][dy]")]
    by_name = re.compile(r"""pip install\s+[\\'"]*vjdetect(?!(\[[\w,]+\])? @)""")
    assert not [path for path in [*paths, ROOT / "README.md"] if by_name.search(path.read_text())]
