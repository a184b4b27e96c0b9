"""The manual's commands, links and names are checked against the product."""

import re
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from omnishuttle.catalogue import Catalogue
from omnishuttle.cli import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def commands(page):
    """The words of each shell line, with the page's own variables filled in."""
    text = "".join(token.content for token in tokens(page) if token.info in ("bash", "sh")).replace("\\\n", " ")
    assignment = re.compile(r'^(\w+)="([^"]*)"$', re.MULTILINE)
    for name, value in assignment.findall(text):
        text = text.replace(f"${name}", " ".join(value.split()))
    return [shlex.split(line, comments=True) for line in assignment.sub("", text).replace("$", "").splitlines()]


def anchors(page):
    parsed = tokens(page)
    titles = [parsed[n + 1].content for n, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_every_command_names_real_settings(page):
    for words in commands(page):
        if words[:1] == ["make"]:
            assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text(), words
        if "omnishuttle" not in words:
            continue
        command, *arguments = words[words.index("omnishuttle") + 1 :]
        assert command in COMMANDS
        overrides = [word for word in arguments if "=" in word]
        if "-m" in arguments:
            overrides = [override.partition(",")[0] for override in overrides]
        config, _ = Catalogue().unresolved(command, overrides)
        assert "out" in config


@each_page
def test_every_link_leads_somewhere(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    for link in filter(None, (child.attrGet("href") or child.attrGet("src") for child in inline)):
        path, _, anchor = link.partition("#")
        if not path.startswith("https://"):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in PAGES[0].read_text("utf-8")] == []


def test_the_map_of_the_papers_names_real_classes_and_tests():
    rows = re.findall(r"^\|.*\|.*\|(.*)\| `(.*)` \|( `test_.*)\|$", (ROOT / "docs/papers.md").read_text("utf-8"), re.M)
    assert len(rows) > 25
    for name, file, tests in rows:
        assert (ROOT / file).exists() and all((ROOT / "tests" / test).exists() for test in tests.split("`")[1::2])
        assert not name.strip() or f"class {name.strip(' `')}" in (ROOT / file).read_text("utf-8")
