"""The README's example gives what its comments say, and every link in the manual leads somewhere."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def test_the_example():
    code = re.search(r"```python\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)[1]
    names, compared = {}, 0
    for statement in ast.parse(code).body:
        said = re.search(r"  # (\[.*\]|'.*'|\d+)", code.splitlines()[statement.end_lineno - 1])
        if said:
            assert repr(eval(ast.unparse(statement), names)) == said[1]
            compared += 1
        else:
            exec(ast.unparse(statement), names)
    assert compared == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links(page):
    for name, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))
    ):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page_and_notebook():
    for path in [*PAGES[1:], *(ROOT / "notebooks").glob("*.ipynb")]:
        assert f"({path.relative_to(ROOT).as_posix()})" in prose(PAGES[0])
