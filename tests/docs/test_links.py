"""Resolves the relative links and anchors of the documentation."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").rglob("*.md"))


def read_prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def list_links(page):
    """Return the target path and the anchor, which may be empty, of each relative link in `page`."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def list_anchors(page):
    """Return the anchors that GitHub derives from the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    for target, anchor in list_links(page):
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)


def test_readme_links_to_every_page():
    linked_pages = {target for target, _ in list_links(README)}
    assert {page.resolve() for page in PAGES} - linked_pages == set()
