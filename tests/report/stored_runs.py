"""Unpacks the runs that earlier releases stored."""

import tarfile

from isletguard.run.folder import RunFolder
from tests.conftest import ROOT


def stored_run(release, folder):
    with tarfile.open(ROOT / f"tests/stored/{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return RunFolder(folder / "run")
