"""A stored detector and traces for it, and ways to compare `watch` with `detect`."""

import json
import os
import subprocess
import sys
import tarfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

import pandas as pd
import pytest

from isletguard.monitor.live_start import start_watcher
from isletguard.monitor.live_state import StateFile
from isletguard.monitor.nightscout_api import TOKEN_VARIABLE, NightscoutSite
from isletguard.records import ReadOptions
from tests.commands.invoke import ROOT, isletguard
from tests.monitor.nightscout_server import TOKEN


@dataclass(frozen=True)
class Stored:
    detector: Path
    baseline: Path
    trace: Path  # with an overdose from row 48 on
    rows: pd.DataFrame


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    return _stored_in(tmp_path_factory.getbasetemp() / "watched")


@cache
def _stored_in(folder):
    with tarfile.open(ROOT / "tests/stored/0.2.0.tar.xz") as archive:
        archive.extractall(
            folder, [each for each in archive if "public/detector/" in each.name], filter="data"
        )
    assert isletguard("simulate", "--days", 6, "--seed", 1000, "--out", folder / "all.csv").status == 0
    days = pd.read_csv(folder / "all.csv")
    days[: 5 * 288].to_csv(folder / "baseline.csv", index=False)
    rows = days[5 * 288 :].drop(columns="attack", errors="ignore").reset_index(drop=True)
    rows.loc[48:60, "bolus_u"] += 1
    rows.to_csv(folder / "trace.csv", index=False)
    return Stored(folder / "run/public/detector", folder / "baseline.csv", folder / "trace.csv", rows)


def as_lines(rows):
    return rows.to_json(orient="records", lines=True).splitlines(keepends=True)


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def detected(folder, *arguments):
    """The rows that `detect` writes, as `watch` would write them."""
    done = isletguard("detect", *arguments, "--out", folder / "detected.csv")
    assert done.status == 0, done.err
    return parsed("".join(as_lines(pd.read_csv(folder / "detected.csv"))))


class Driven:
    """A watcher whose input and clock are the test's. Each call returns the rows that it wrote."""

    def __init__(self, stored, state=None, site=None, now_s=None, baseline=True):
        self.out, self.said = TemporaryFile("w+"), []  # noqa: SIM115
        self.now_s = self.started_s = now_s or time.time()
        file, client = state and StateFile(state), site and NightscoutSite(site.url, {TOKEN_VARIABLE: TOKEN})
        baseline = [stored.baseline] if baseline and not site else []
        self.watcher = start_watcher(
            stored.detector, baseline, ReadOptions(), file, client, self.out, self.said.append
        )
        self.feed = self.watcher.feed

    def send(self, lines):
        for line in lines:
            for update in self.feed.take(line.encode(errors="surrogateescape"), self.now_s):
                self.watcher.judge(update)
        return self.written()

    def poll(self, now_s):
        self.now_s = now_s
        self.watcher.judge(self.feed.poll(now_s))
        return self.written()

    def wait(self, minutes):
        for _ in range(2):
            self.now_s += 30 * minutes
            self.watcher.check_clock(self.now_s, self.started_s)
        return self.written()

    def written(self):
        self.watcher.flush()
        self.out.seek(0)
        rows = parsed(self.out.read())
        self.out.seek(0)
        self.out.truncate()
        return rows


@contextmanager
def watching(*arguments, environment=None):
    """`isletguard watch` in a process of its own, which is killed when the block ends."""
    command = [sys.executable, "-m", "isletguard", "watch", *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        command, cwd=ROOT, env=os.environ | (environment or {}), text=True, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()
