"""Standard input and output in place of files, and writes that fail."""

import errno
import gzip
import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from isletguard.core.errors import StorageError
from isletguard.core.files import write_atomic
from tests.commands.invoke import isletguard, python
from tests.records.samples import at, lines, save

TRACE = lines("time,glucose_mg_dl", *(f"{at(5 * step)},100" for step in range(300)))


def predictions(*below_header):
    """Two classifiers that start to disagree at row 2,000."""
    differ = np.random.default_rng(0).random(4000) < np.repeat([0.02, 0.5], 2000)
    return lines("first,second", *below_header, *(f"0,{int(each)}" for each in differ))


def test_import_in_a_pipeline(tmp_path):
    command = [sys.executable, "-m", "isletguard", "import", "-", "--out", "-"]
    done = subprocess.run(command, input=gzip.compress(TRACE.encode()), capture_output=True, cwd=tmp_path)
    isletguard("import", save(tmp_path, TRACE), "--out", tmp_path / "plain")
    assert done.stdout == (tmp_path / "plain").read_bytes()
    assert b"Readings     300" in done.stderr
    assert not (tmp_path / "-").exists()


@pytest.mark.slow
def test_drift_is_found_in_a_pipe_and_under_a_row_of_units(tmp_path):
    plain = isletguard("drift", "--predictions", save(tmp_path, predictions()), "--json").json()
    assert plain["rows"] == 4000
    assert 2000 < plain["drifts"][0] < 2500
    piped = python("-m", "isletguard", "drift", "--predictions", "/dev/stdin", "--json", input=predictions())
    assert piped.json() == plain
    for units in ("-,-", "(class),(class)", "Klasse,Klasse"):
        found = isletguard("drift", "--predictions", save(tmp_path, predictions(units)), "--json").json()
        assert (found["rows"], found["drifts"]) == (4000, plain["drifts"])


def test_a_spreadsheets_error_is_no_label(tmp_path):
    found = isletguard("drift", "--predictions", save(tmp_path, predictions("0,#DIV/0!")), "--json").json()
    assert found["skipped_rows"] == 1


def test_a_page_on_standard_output_is_all_that_is_there(tmp_path):
    result = isletguard("drift", "--predictions", save(tmp_path, predictions()), "--out", "-")
    assert result.out.lower().startswith("<!doctype html")
    assert result.out.rstrip().endswith("</html>")
    assert result.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["simulate", "--json"], "both need standard output"),
        (["run"], "writes a folder"),
        (["reproduce"], "writes a folder"),
        (["wallet", "new"], "no secret key"),
    ],
)
def test_standard_output_is_refused_where_it_cannot_serve(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in isletguard(*arguments, "--out", "-").refusal()
    assert not list(tmp_path.iterdir())


def test_a_write_that_fails_leaves_no_file(tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    export = save(tmp_path, TRACE)
    result = python(
        "-B", "-m", "isletguard", "import", export, "--out", tmp_path / "t", preexec_fn=small_disk
    )
    assert "File too large" in result.refusal()
    assert list(tmp_path.iterdir()) == [export]


def test_a_file_has_no_name_until_it_is_whole(tmp_path):
    def blocks():
        yield b"a" * 100_000
        assert not (tmp_path / "t").exists()
        yield b"b"

    write_atomic(tmp_path / "t", blocks(), replace=False)
    assert (tmp_path / "t").stat().st_size == 100_001


def test_a_disk_without_hard_links_is_written_and_nothing_is_replaced(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    write_atomic(tmp_path / "t", b"1", replace=False)
    with pytest.raises(StorageError):
        write_atomic(tmp_path / "t", b"2", replace=False)
    assert (tmp_path / "t").read_bytes() == b"1"


def test_a_trace_is_as_private_as_the_umask_says(tmp_path):
    before = os.umask(0o077)
    try:
        result = isletguard("import", save(tmp_path, TRACE), "--out", tmp_path / "t", "--json")
    finally:
        os.umask(before)
    assert json.loads(result.out)["readings"] == 300
    assert (tmp_path / "t").stat().st_mode & 0o777 == 0o600
