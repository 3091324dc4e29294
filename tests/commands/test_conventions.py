"""What all commands have in common."""

import json
import shutil
import threading

import click
import pytest
import typer

from isletguard import cli
from isletguard.analyses.analysis import Analysis
from isletguard.commands import results
from isletguard.core.locks import locked
from isletguard.core.values import Value
from isletguard.display import progress
from isletguard.display.table import Table
from isletguard.onchain import session
from isletguard.report import page
from isletguard.run.folder import LedgerFolder
from tests.commands.invoke import ROOT, isletguard


def leaves(command, *words):
    if not isinstance(command, click.Group):
        return {" ".join(words): command}
    return {
        path: leaf
        for name, each in command.commands.items()
        for path, leaf in leaves(each, *words, name).items()
    }


COMMANDS = leaves(typer.main.get_command(cli.app))
SHARED = "json csv seed config rounds clients keystore deployment ipfs dates unit zone device wallet"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_takes_json_explains_itself_and_refuses_in_one_line(name):
    parameters = [each for each in COMMANDS[name].params if not each.hidden]
    assert ["--json"] in [each.opts for each in parameters]
    assert [each.name for each in parameters if not each.help] == []
    assert "No such option" in isletguard(*name.split(), "--json", "--nonsense").refusal()
    assert f"`{name.split()[0]}`" in (ROOT / "docs/reference/commands.md").read_text()


@pytest.mark.parametrize("option", SHARED.split())
def test_a_shared_option_is_the_same_everywhere(option):
    uses = [each for command in COMMANDS.values() for each in command.params if f"--{option}" in each.opts]
    assert len(uses) > 1
    assert len({(each.metavar, each.help, each.type.name, each.multiple) for each in uses}) == 1


@pytest.mark.parametrize("command", ["drift", "readiness", "threats", "reproduce", "classifiers"])
def test_a_bad_seed_is_refused_alike(command):
    assert "--seed cannot be -1" in isletguard(command, "--seed", -1).refusal()


def test_simulate_tells_what_it_wrote(tmp_path):
    told = isletguard("simulate", "--days", 1, "--out", tmp_path / "t.csv", "--json").json()
    header, *rows = (tmp_path / "t.csv").read_text().splitlines()
    assert (told["columns"], told["rows"]) == (header.split(","), len(rows))


def test_slow_work_gives_signs_of_life(monkeypatch):
    heard = threading.Event()
    monkeypatch.setattr(progress, "HEARTBEAT_S", 0.01)
    monkeypatch.setattr(
        progress, "say", lambda line: "slow at work" in line and "1 of 3" in line and heard.set()
    )
    with progress.working("slow", 3) as advance:
        advance()
        assert heard.wait(60)


def test_waiting_for_another_process_is_said(tmp_path, monkeypatch):
    folder, said = LedgerFolder(tmp_path), []
    other = locked(folder.lock)
    other.__enter__()
    monkeypatch.setattr(session, "say", lambda line: (said.append(line), other.__exit__(None, None, None)))
    with session.lock_folder(folder):
        assert said == [f"Waiting for another process that uses {tmp_path}."]


def test_an_analysis_is_kept_though_it_cannot_be_printed(finished_run, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    run = shutil.copytree(finished_run, tmp_path / "run")
    assert "isletguard readiness RUN" in (run / "report.html").read_text()
    monkeypatch.setattr(results, "print_tables", full)
    done = isletguard("readiness", run, "--out", tmp_path / "page.html")
    assert (done.status, done.err) == (1, "isletguard: No space left on device\n")
    assert json.loads((run / "evaluations/readiness.json").read_text())["source"] == "run"
    assert "isletguard readiness RUN" not in (run / "report.html").read_text()
    assert "<h1>Readiness</h1>" in (tmp_path / "page.html").read_text()


def test_an_analysis_is_printed_though_it_cannot_be_kept(finished_run, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run")
    (run / "evaluations").write_text("in the way")
    done = isletguard("readiness", run, "--json")
    assert (done.status, json.loads(done.out)["source"]) == (1, "run")
    assert "Cannot write" in done.err


def test_an_analysis_of_ones_own_is_kept_reported_and_printed(finished_run, tmp_path, monkeypatch, capsys):
    class MealCount(Value):
        meals: int

    def tables(result):
        return [Table("Meals eaten", ["Count"], [[f"{result.meals:,}"]])]

    analysis = Analysis("meals", "Diet", "meals RUN", MealCount, tables, tables, lambda each: f"{each.meals}")
    monkeypatch.setattr(page, "ANALYSES", (*page.ANALYSES, analysis))
    run = shutil.copytree(finished_run, tmp_path / "run")
    results.Output.of(run, tmp_path / "page.html", as_json=False).deliver(analysis, MealCount(meals=4321))
    assert "4,321" in capsys.readouterr().out
    assert json.loads((run / "evaluations/meals.json").read_text()) == {"meals": 4321}
    assert (tmp_path / "page.html").read_text() == "4321"
    report = (run / "report.html").read_text()
    assert (">Diet</h2>" in report, ">4,321</td>" in report, "meals RUN" in report) == (True, True, False)
