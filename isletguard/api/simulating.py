"""Simulates one person's trace, or a labelled data set of many."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from isletguard.api.host import PathLike, as_path, hosted
from isletguard.pipeline.simulating import simulate_dataset, simulate_person
from isletguard.run.config import read_settings
from isletguard.simulator.attack_choice import listed_attacks
from isletguard.simulator.dataset import DatasetManifest


def simulate(
    *,
    patient: str = "adult#001",
    days: int | None = None,
    attack: object = None,
    controller: object = None,
    inputs: PathLike | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    verbose: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Return the trace of one simulated person, with true glucose and the attacks' labels.

    `attack` is one or several, and each attack or controller a name, `module:callable` or your own object.
    Any further keyword is a setting, such as `seed=1`, `conditions=` or `scenarios=`.
    """
    with hosted(verbose):
        chosen = read_settings(as_path(config), 0, settings, **options)
        return simulate_person(chosen, patient, days, listed_attacks(attack), controller, as_path(inputs))


@dataclass(frozen=True)
class LabelledDataset:
    """A data set that has been written to a folder."""

    folder: Path
    manifest: DatasetManifest = field(repr=False)

    @property
    def episodes(self) -> pd.DataFrame:
        """A row for each attack episode: its split, patient, file, name, and first and last time."""
        return pd.read_csv(self.folder / "episodes.csv")

    def files(self, split: str) -> list[Path]:
        """Return the paths of the traces of `train`, `validation` or `test`."""
        return [self.folder / name for name in self.manifest.files[split]]


def dataset(
    out: PathLike,
    *,
    patients: int = 30,
    days: int = 30,
    attack: object = None,
    controller: object = None,
    config: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    verbose: bool = False,
    **options: Any,
) -> LabelledDataset:
    """Write labelled traces of many simulated patients and attacks to a new folder, split by patient.

    `attack` is a list of attacks to take in turn, in which a tuple is played at once. Any further keyword is
    a setting, such as `seed=1` or `conditions=`.
    """
    with hosted(verbose):
        chosen, folder = read_settings(as_path(config), 0, settings, **options), Path(out).expanduser()
        manifest = simulate_dataset(chosen, folder, patients, days, listed_attacks(attack), controller)
    return LabelledDataset(folder.absolute(), manifest)
