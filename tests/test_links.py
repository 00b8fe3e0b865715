"""Every relative link in the Markdown, and every page of the manual that the code names, leads somewhere."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
SHIPPED = ("monitor", "config", "charts", "tools", "benchmarks")


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


@cache
def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{slug}-{number}" if number else slug for slug, count in slugs.items() for number in range(count)}


def leads_somewhere(link, source):
    path, _, anchor = link.partition("#")
    target = source.parent / path if path else source
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_pages_that_the_code_names_exist():
    files = (path for folder in SHIPPED for path in (ROOT / folder).rglob("*"))
    texts = (path.read_text("utf-8") for path in files if path.suffix in (".py", ".yml", ".yaml", ".json", ".js"))
    links = {link for text in texts for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", text)}
    assert "docs/runbooks.md#classifierrecalllow" in links
    assert [link for link in sorted(links) if not leads_somewhere(link, ROOT / "README.md")] == []


def test_a_missing_page_or_anchor_is_noticed(tmp_path):
    (page := tmp_path / "a.md").write_text("# `score_of: predicted`\n\n## Limits\n\n## Limits\n\n```sh\n# no\n```\n")
    assert anchors(page) == {"score_of-predicted", "limits", "limits-1"}
    assert [leads_somewhere(link, page) for link in ("#limits", "a.md#no", "b.md")] == [True, False, False]
