"""The manual names only pages, sections, files and options that exist."""

import re
import shlex

import pytest
import typer

from isletguard import cli
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_and_paths_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.is_file(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
    for name in re.findall(r"\b\w+(?:/\w+)+\.(?:py|sol)\b", page.read_text()):
        assert (ROOT / name).is_file() or (ROOT / "tests" / name).is_file(), name


@each_page
def test_examples_use_commands_and_options_that_exist(page):
    text = page.read_text().replace("\\\n", "")
    for line in re.findall(r"(?m)(?:^ *|`)isletguard ([a-z][^`\n]*)", text):
        command, words = typer.main.get_command(cli.app), shlex.split(line.partition("&&")[0], comments=True)
        while hasattr(command, "commands") and words:
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_the_readme_lists_every_page():
    assert all(f"({page.relative_to(ROOT).as_posix()})" in PAGES[0].read_text() for page in PAGES[2:])
