"""Fills build-docs/source with the pages of the site.

The manual's Markdown is written for a repository browser. This copies it, adds the navigation and the API
reference, and makes a page for each source file or folder that the manual links to.
"""

import os
import re
import shutil
from pathlib import Path

import api

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build-docs"
SOURCE = WORK / "source"
README = ROOT / "README.md"
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
GROUPS = ["tutorials", "guides", "reference"]
# Code comes first, so that `f[1,0](q)` is not taken for a link.
LINK = re.compile(r"```.*?```|`[^`]*`|\]\((?!http)([^)#]+)", re.S)
LANGUAGES = {
    ".py": "python",
    ".stencil": "stencil",
    ".c": "c",
    ".cpp": "cpp",
    ".hpp": "cpp",
    ".f90": "fortran",
}


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def place_of(path: Path) -> Path:
    """Where a file or a folder of the repository has its page or its copy."""
    relative = path.relative_to(ROOT)
    if path == README:
        return SOURCE / "index.md"
    if path in PAGES or path.suffix in (".png", ".svg"):
        return SOURCE / relative
    return SOURCE / "files" / f"{relative}.md"


def code_block(file: Path) -> str:
    text = file.read_text(errors="replace")
    if "\0" in text:
        return "This file is not text.\n"
    return f"``````{LANGUAGES.get(file.suffix, '')}\n{text}\n``````\n"


def listing(path: Path) -> str:
    """A page that shows a file, or each file of a folder."""
    text = f"---\norphan: true\nnosearch: true\n---\n# `{path.relative_to(ROOT)}`\n\n"
    if path.is_file():
        return text + code_block(path)
    entries = sorted(entry for entry in path.iterdir() if entry.name != "__pycache__")
    text += "".join(f"- `{entry.name}/`\n" for entry in entries if entry.is_dir())
    return text + "".join(
        f"\n## `{entry.name}`\n\n{code_block(entry)}" for entry in entries if entry.is_file()
    )


def links_of(page: Path, text: str) -> list[Path]:
    return [(page.parent / target).resolve() for target in LINK.findall(text) if target]


def relinked(page: Path) -> str:
    def link(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        return "](" + os.path.relpath(place_of((page.parent / found[1]).resolve()), place_of(page).parent)

    return LINK.sub(link, page.read_text())


def toctree(caption: str, pages: list[Path]) -> str:
    names = "".join(f"/{page.relative_to(SOURCE).with_suffix('')}\n" for page in pages)
    return f"\n```{{toctree}}\n:hidden:\n{f':caption: {caption}' if caption else ''}\n\n{names}```\n"


def in_order(pages: list[Path], links: list[Path]) -> list[Path]:
    """The places of those that the links name, in that order, and then of the others."""
    return [place_of(page) for page in dict.fromkeys(links + pages) if page in pages]


def subpages(page: Path) -> str:
    """The navigation below a page NAME.md, which has the pages in the folder NAME."""
    own = [other for other in PAGES if other.parent == page.with_suffix("")]
    return toctree("", in_order(own, links_of(page, page.read_text()))) if own else ""


def navigation(references: list[Path]) -> str:
    """The groups of the sidebar, in the order of the README's tables."""
    links = links_of(README, README.read_text().partition("\n## Manual\n")[2])
    pages = [page for page in PAGES if page != README and page.parent.with_suffix(".md") not in PAGES]
    text = ""
    for group in GROUPS:
        own = [page for page in pages if page.is_relative_to(ROOT / "docs" / group)]
        text += toctree(group.title(), in_order(own, links))
        pages = [page for page in pages if page not in own]
    return text + toctree("API reference", references) + toctree("Project", in_order(pages, links))


def main() -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    SOURCE.mkdir(parents=True)
    references = []
    for name, text in [*api.python_pages(ROOT), *api.header_pages(ROOT, WORK / "doxygen")]:
        references.append(SOURCE / "api" / f"{name}.rst")
        write(references[-1], text)
    for page in PAGES:
        write(place_of(page), relinked(page) + (navigation(references) if page == README else subpages(page)))
    for target in {target for page in PAGES for target in links_of(page, page.read_text())} - set(PAGES):
        if place_of(target).suffix == ".md":
            write(place_of(target), listing(target))
        else:
            place_of(target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(target, place_of(target))


if __name__ == "__main__":
    main()
