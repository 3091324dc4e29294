"""Wires files or a run to a comparison of classifiers, and shows its progress."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path

from isletguard.analyses.classifiers.comparison import (
    MAX_QUADRATIC_ROWS,
    ClassifierRun,
    Runner,
    check,
    compare,
)
from isletguard.analyses.classifiers.models import Candidate, candidates
from isletguard.analyses.classifiers.names import BILSTM, BILSTM_RETRAINED, NAMES, NAMES_ON_A_RUN, chosen
from isletguard.analyses.classifiers.reading import Columns, read_data
from isletguard.analyses.classifiers.results import ClassifierComparison
from isletguard.analyses.classifiers.rows import LabelledRows, TrainTestData
from isletguard.core.errors import InputError
from isletguard.core.seeds import stream
from isletguard.display.progress import StageTimer
from isletguard.run.folder import RunFolder

TRAINING_WINDOWS, TEST_WINDOWS = 5_000, 10_000


def on_files(
    training: Path, test: Path | None, columns: Columns, only: Sequence[str], sample: int | None, seed: int
) -> ClassifierComparison:
    names = chosen(only, NAMES)
    data = read_data(training, test, columns)
    if sample:
        data = replace(data, training=data.training.sample(sample, stream(seed, "sample")))
    check(data, names)
    field = _field(names, data, seed)
    return compare(data, field, "files", seed, _runner(field))


def on_run(folder: RunFolder, only: Sequence[str], sample: int | None, seed: int) -> ClassifierComparison:
    from isletguard.analyses.classifiers import bilstm
    from isletguard.analyses.classifiers.windows import Windows
    from isletguard.fl.detectors.manifest import Detector
    from isletguard.run.devices import device_folders
    from isletguard.run.summary import Summary

    names, count = chosen(only, NAMES_ON_A_RUN), sample or TRAINING_WINDOWS
    if count > MAX_QUADRATIC_ROWS:
        raise InputError(f"`sample=` is over the limit of {MAX_QUADRATIC_ROWS:,} windows of a run")
    settings, detector = Summary.load(folder).config, Detector.load(folder.detector)
    design, models = detector.manifest.design, detector.models()
    folders = device_folders(settings, folder)
    if not all(home.is_initialized for home in folders):
        raise InputError(f"the windows are cut from the devices' data, so this needs all of {folder.devices}")
    training, test = [], []
    with StageTimer()("windows", len(folders)) as advance:
        for index, home in enumerate(folders):
            windows = Windows(home, design, models.estimator, seed)
            # The shares are as equal as whole numbers allow, and add up to the count.
            if share := (count + index) // len(folders):
                training.append(windows.training(share))
            test.append(windows.test((TEST_WINDOWS + index) // len(folders)))
            advance()
    data = TrainTestData(LabelledRows.joined(training), LabelledRows.joined(test))
    check(data, names)
    field = _field(names, data, seed)
    if BILSTM_RETRAINED in names:
        field[BILSTM_RETRAINED] = bilstm.retrained(design, settings.rounds, seed)
    field[BILSTM] = bilstm.exported(design, models.classifier)
    return compare(data, field, "run", seed, _runner(field))


def _field(names: Sequence[str], data: TrainTestData, seed: int) -> dict[str, Candidate]:
    everyone = candidates(int(stream(seed, "classifiers").integers(2**32)), len(data.training))
    return {name: candidate for name, candidate in everyone.items() if name in names}


def _runner(field: Mapping[str, Candidate]) -> Runner:
    """A model works on a thread of its own: compiled solvers do not heed Ctrl-C."""
    stage, places = StageTimer(), itertools.count(1)

    def run(name: str, turn: Callable[[], ClassifierRun]) -> ClassifierRun:
        title = f"{next(places):2}/{len(field)} {name:<{max(map(len, field))}}"
        with stage(title), ThreadPool(1) as pool:
            return pool.apply(turn)

    return run
