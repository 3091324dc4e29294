"""Compares classifiers on files or on a run, and shows the progress."""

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
    """Compare the classifiers that `only` names, or all, on labelled files.

    `sample` limits the training rows. Without `test`, the last rows of each label are held out.
    """
    names = chosen(only, NAMES)
    data = read_data(training, test, columns)
    if sample:
        data = replace(data, training=data.training.sample(sample, stream(seed, "sample")))
    check(data, names)
    compared = _candidates_named(names, data, seed)
    return compare(data, compared, "files", seed, _runner(compared))


def on_run(folder: RunFolder, only: Sequence[str], sample: int | None, seed: int) -> ClassifierComparison:
    """Compare the run's own classifier with those that `only` names, or all, on its devices' windows.

    `sample` is the number of windows to train on.
    """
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
    if not all(device.is_initialized for device in folders):
        raise InputError(f"the windows are cut from the devices' data, so this needs all of {folder.devices}")
    folders = [patient for device in folders for patient in device.patients()]
    training, test = [], []
    with StageTimer()("windows", len(folders)) as advance:
        for index, device in enumerate(folders):
            windows = Windows(device, design, models.estimator, seed)
            # The shares are as equal as whole numbers allow, and add up to the count.
            if share := (count + index) // len(folders):
                training.append(windows.training(share))
            test.append(windows.test((TEST_WINDOWS + index) // len(folders)))
            advance()
    data = TrainTestData(LabelledRows.joined(training), LabelledRows.joined(test))
    check(data, names)
    compared = _candidates_named(names, data, seed)
    if BILSTM_RETRAINED in names:
        compared[BILSTM_RETRAINED] = bilstm.retrained(design, settings.rounds, seed)
    compared[BILSTM] = bilstm.exported(design, models.classifier)
    return compare(data, compared, "run", seed, _runner(compared))


def _candidates_named(names: Sequence[str], data: TrainTestData, seed: int) -> dict[str, Candidate]:
    available = candidates(int(stream(seed, "classifiers").integers(2**32)), len(data.training))
    return {name: candidate for name, candidate in available.items() if name in names}


def _runner(compared: Mapping[str, Candidate]) -> Runner:
    """Return a runner that shows progress and gives each model a thread of its own.

    Compiled solvers do not heed Ctrl-C, so the main thread must stay free.
    """
    stage, numbers = StageTimer(), itertools.count(1)

    def run(name: str, train_and_test: Callable[[], ClassifierRun]) -> ClassifierRun:
        title = f"{next(numbers):2}/{len(compared)} {name:<{max(map(len, compared))}}"
        with stage(title), ThreadPool(1) as pool:
            return pool.apply(train_and_test)

    return run
