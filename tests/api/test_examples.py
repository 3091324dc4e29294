"""Each program in examples/ runs to its end, and prints a result."""

import runpy

import pytest

from tests.conftest import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("program", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_runs(program, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(program), run_name="__main__")
    printed = capsys.readouterr()
    assert printed.out.strip() and "FAILED" not in printed.out and not printed.err
