"""The manual names only pages, sections, files and options that exist."""

import inspect
import re
import shlex

import pytest
import typer

from isletguard import api, cli, monitor
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
PROGRAM = typer.main.get_command(cli.app)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def anchor_of(title):
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def anchors(page):
    return set(map(anchor_of, re.findall(r"(?m)^#+ (.*)", page.read_text())))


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
        command, words = PROGRAM, shlex.split(line.partition("&&")[0], comments=True)
        while hasattr(command, "commands") and words:
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_the_readme_lists_every_page():
    assert all(f"({page.relative_to(ROOT).as_posix()})" in PAGES[0].read_text() for page in PAGES[2:])


def public_parts(thing):
    """A function's keywords, or the fields, properties and methods of a class that users read."""
    if inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters.values()
        return {each.name for each in parameters if each.kind is not each.VAR_KEYWORD}
    is_result = inspect.isclass(thing) and thing.__module__.startswith("isletguard.api.")
    if is_result or thing in (api.Simulation, api.SimulatedStep, monitor.Monitor, monitor.Verdict):
        names = {*dir(thing), *getattr(thing, "__dataclass_fields__", ())}
        return {name for name in names if not name.startswith("_")}
    return set()


@pytest.mark.parametrize("module", [api, monitor], ids=["api", "monitor"])
def test_the_python_reference_has_every_public_name(module):
    prose = re.sub(r"(?ms)^```.*?^```", "", (ROOT / "docs/reference/python.md").read_text())
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]*)`", prose))))
    for name in module.__all__:
        assert {name, *public_parts(getattr(module, name))} - named == set(), name


def numbers(text):
    return set(re.findall(r"\d+(?:[.,]\d+)*", re.sub(r"\]\([^)]*\)", "]", text)))


def section(page, anchor):
    """The text under a heading, with its subsections."""
    text = page.read_text()
    heading = next(each for each in re.finditer(r"(?m)^(#+) (.*)", text) if anchor_of(each[2]) == anchor)
    return re.split(rf"(?m)^#{{1,{len(heading[1])}}} ", text[heading.end() :])[0]


def test_each_headline_figure_stands_in_the_section_that_its_row_links_to():
    rows = re.findall(r"(?m)^\|.*", section(PAGES[0], "headline-figures"))[2:]
    assert rows
    for row in rows:
        name, anchor = re.search(r"\]\((docs/results/[^)#]+)#([^)]+)\)", row).groups()
        assert numbers(row) - numbers(section(ROOT / name, anchor)) == set(), row
