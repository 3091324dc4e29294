"""The help is grouped and fits a terminal, and a mistyped name gets one suggestion."""

import re
from collections import Counter

import click
import pytest
import typer

from isletguard import cli
from tests.commands.invoke import isletguard
from tests.commands.test_conventions import COMMANDS

ROOT_COMMAND = typer.main.get_command(cli.app)
GROUPS = [name for name, each in ROOT_COMMAND.commands.items() if isinstance(each, click.Group)]


@pytest.fixture(autouse=True)
def narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def panels(*words):
    """The first word of each line of the help, by heading. A line that continues another has none."""
    boxes = re.findall(r"(?s)╭─ (.*?) ─+╮\n(.*?)╰", click.unstyle(isletguard(*words, "--help").out))
    return {heading: re.findall(r"(?m)^│ (\S*)", body) for heading, body in boxes}


def test_commands_are_listed_by_job_with_one_line_each():
    jobs = panels()
    del jobs["Options"]
    assert next(iter(jobs.values()))[0] == "run"
    assert jobs["Monitor a person"] == ["import", "detect", "watch"]
    assert "Commands" not in jobs
    assert sorted(name for names in jobs.values() for name in names) == sorted(ROOT_COMMAND.commands)


@pytest.mark.parametrize("name", COMMANDS)
def test_options_come_in_small_groups_and_no_word_is_cut_off(name, capsys):
    command = COMMANDS[name]
    options = [each for each in command.params if isinstance(each, click.Option)]
    assert max(Counter(each.rich_help_panel for each in options).values()) <= 12
    command.get_help(click.Context(command))
    shown = capsys.readouterr().out
    assert "--json" in shown
    assert "…" not in shown
    # Typer keeps a description's line breaks, so a longer line would wrap raggedly.
    assert max(map(len, command.help.splitlines())) <= 78


def test_sweep_groups_the_options_that_it_takes_from_run():
    assert panels("sweep")["Hostile devices"] == panels("run")["Hostile devices"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("evalute", "evaluate"),
        ("--versoin", "--version"),
        ("run --clinets 3", "--clients"),
        ("wallet claim --windwo 3", "--window"),
        *(
            (f"{name} {first}x", first)
            for name in GROUPS
            for first in [*ROOT_COMMAND.commands[name].commands][:1]
        ),
    ],
)
def test_a_mistyped_name_gets_its_suggestion_once(typed, meant):
    refusal = isletguard(*typed.split()).refusal()
    assert (refusal.count("Did you mean"), refusal.count(f"'{meant}'")) == (1, 1)


@pytest.mark.parametrize("name", GROUPS)
def test_a_group_without_a_command_shows_its_help_once(name):
    bare = isletguard(name)
    assert (bare.status, bare.out.count("Usage:"), bare.err) == (2, 1, "")
