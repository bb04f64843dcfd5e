"""The manual agrees with the repository: its list of problems, its links and its file names."""

import re

import pytest

import harness

DOCS = harness.SOURCE / "docs"
HEADERS = harness.SOURCE / "include" / "ranklap"
PAGES = [harness.SOURCE / "README.md", *sorted(DOCS.glob("*.md"))]
ROOT_FOLDERS = {"cmake", "docs", "examples", "include", "src", "tests", "tools"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    """A page's text without its blocks of code."""
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def missing_paths(page):
    """Paths start at the root or at include/ranklap. A word in capitals stands for any name."""
    layers = {folder.name for folder in HEADERS.iterdir() if folder.is_dir()}
    missing = []
    for path in re.findall(r"`([\w.*-]+/[\w./*-]*)`", prose(page)):
        first = path.split("/")[0]
        base = harness.SOURCE if first in ROOT_FOLDERS else HEADERS if first in layers else None
        pattern = re.sub(r"\b[A-Z]{2,}\b", "*", path).rstrip("/")
        if base and not any(base.glob(pattern)):
            missing.append(path)
    return missing


def test_the_index_of_problems_has_each_kind_once():
    header = (HEADERS / "base" / "problems.hpp").read_text()
    declared = re.findall(r'constexpr const char\* \w+ =\s*"(.+)";', header)
    explained = re.findall(r"(?m)^\| `([^`]+)` \|", prose(DOCS / "problems.md"))
    assert "missing-ranks" in declared
    assert sorted(explained) == sorted(declared)


def test_the_readmes_table_lists_each_page_once():
    table = prose(PAGES[0]).partition("## Manual")[2]
    assert sorted(re.findall(r"\(docs/(.+?)\)", table)) == sorted(page.name for page in PAGES[1:])


def test_the_manual_has_at_most_25_pages_and_34000_words():
    assert len(PAGES) <= 25
    assert sum(len(page.read_text().split()) for page in PAGES) <= 34_000


@each_page
def test_every_relative_link_resolves(page):
    assert broken_links(page) == []


@each_page
def test_every_named_path_exists(page):
    assert missing_paths(page) == []


def test_the_checks_notice_mistakes(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `top`, here\n"
        "[a](#the-top-here) [b](#below) [c](page.md#the-top-here) [d](gone.md)\n"
        "`src/pmpi/` `src/gone.cpp` `base/text.hpp` `base/gone.hpp` `tools/deps/TOPIC.apt`\n"
        "```sh\n# below\n```\n"
    )
    assert broken_links(page) == ["#below", "gone.md"]
    assert missing_paths(page) == ["src/gone.cpp", "base/gone.hpp"]
