"""The small install has the full one's limits, and all that its three commands import."""

import json
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.commands.invoke import ROOT, python
from tests.monitor.watching import as_lines, stored  # noqa: F401

FULL, SMALL = (
    tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
    for folder in (".", "packaging/monitor")
)
# Runs the command line as if only the packages of its first argument were installed.
HIDING = """
import json, sys
from importlib import metadata
kept, listed = set(json.loads(sys.argv.pop(1))), metadata.distributions
for module, owners in metadata.packages_distributions().items():
    if not kept & set(owners):
        sys.modules.setdefault(module, None)
metadata.distributions = lambda **named: listed(**named) if kept >= set(named.values()) else ()
from isletguard.cli import main
main()
"""


def small(*arguments, **options):
    found, waiting = {"isletguard": "isletguard"}, list(map(Requirement, SMALL["dependencies"]))
    while waiting:
        needed = waiting.pop()
        if (key := canonicalize_name(needed.name)) not in found and (
            not needed.marker or needed.marker.evaluate({"extra": ""})
        ):
            found[key] = metadata.distribution(key).name
            waiting += map(Requirement, metadata.requires(key) or ())
    assert not found.keys() & {"tensorflow", "tensorflow-cpu", "keras", "flwr", "web3", "scipy", "matplotlib"}
    return python("-c", HIDING, json.dumps(list(found.values())), *arguments, cwd=ROOT, **options)


def test_both_installs_have_one_name_and_the_same_limits():
    assert set(SMALL["dependencies"]) <= set(FULL["dependencies"])
    for key in ("name", "requires-python", "license", "scripts"):
        assert SMALL[key] == FULL[key]


def test_it_takes_no_typer_that_flower_keeps_from_the_full_install():
    ours, flowers = (
        next(each.specifier for each in map(Requirement, listed) if each.name == "typer")
        for listed in (SMALL["dependencies"], metadata.requires("flwr"))
    )
    allowed = set(ours.filter(f"0.{minor}" for minor in range(100)))
    assert allowed
    assert allowed == set(flowers.filter(allowed))


@pytest.mark.slow
def test_its_commands_need_nothing_else(stored, tmp_path):  # noqa: F811
    trace, page = tmp_path / "trace.csv", tmp_path / "page.html"
    given = (stored.detector, "--baseline", stored.baseline)
    for done in (
        small("import", stored.trace, "--out", trace),
        small("detect", *given, trace, "--out", tmp_path / "rows.csv", "--page", page),
        small("watch", *given, "--state", tmp_path / "state", input="".join(as_lines(stored.rows[:30]))),
    ):
        assert done.status == 0, done.err
        assert "INFO" not in done.err
    assert (len(done.out.splitlines()), "<svg" in page.read_text()) == (30, True)


def test_it_shows_its_commands_and_refuses_the_others():
    shown = small("--help").out
    assert [name in shown for name in ("detect ", "watch ", "import ", "audit", "wallet")] == [1, 1, 1, 0, 0]
    assert ("Monitor a person" in shown, "Use the ledger" in shown, "isletguard run" in shown) == (1, 0, 0)
    assert "wallet needs the full install" in small("wallet", "claim").refusal()
