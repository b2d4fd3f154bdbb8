"""Hooks for MkDocs, so that the pages work both in the repository and in the built manual.

The README becomes the front page, files outside docs/ that a page links to are copied in, and the
reference gets an entry for every public name.
"""

import os
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

import vjdetect

ROOT = Path(__file__).resolve().parents[1]
# The path in a Markdown link, unless it is a web address or only an anchor.
LINK = re.compile(r"(?<=\]\()(?![a-z]+:)[^)#\s]+")


def on_files(files: Files, config: Any) -> Files:
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for page in pages:  # The list grows as links lead to further pages.
        text = _listing(page) if page.is_dir() else page.read_text(encoding="utf-8")
        _put(files, config, page, _relinked(text, page))
        for path in [(page.parent / link).resolve() for link in LINK.findall(text)]:
            if path.exists() and path not in pages:
                if path.is_dir() or path.suffix == ".md":
                    pages.append(path)
                else:
                    _put(files, config, path, path.read_bytes())
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    names = sorted(dir(vjdetect), key=str.lower) if page.file.name == "reference" else []
    return markdown + "".join(f"\n::: vjdetect.{name}\n" for name in names)


def _listing(folder: Path) -> str:
    paths = sorted(path for path in folder.glob("[!_.]*") if path.suffix in (".md", ".py"))
    return "".join(f"- [{path.name}]({folder.name}/{path.name})\n" for path in paths)


def _place(path: Path) -> str:
    """Where a file of the repository lies in the manual. Browsers show code if it is named .txt."""
    if path == ROOT / "README.md":
        return "index.md"
    name = path.relative_to(ROOT).as_posix().removeprefix("docs/")
    if path.is_dir():
        return f"{name}/contents.md"
    return f"{name}.txt" if path.suffix in (".py", "") else name


def _relinked(text: str, page: Path) -> str:
    def relink(link: re.Match[str]) -> str:
        if not (path := (page.parent / link[0]).resolve()).exists():
            return link[0]  # MkDocs reports it.
        return Path(os.path.relpath(_place(path), Path(_place(page)).parent)).as_posix()

    return LINK.sub(relink, text)


def _put(files: Files, config: Any, path: Path, content: str | bytes) -> None:
    if old := files.get_file_from_path(_place(path)):
        files.remove(old)
    files.append(File.generated(config, _place(path), content=content))
