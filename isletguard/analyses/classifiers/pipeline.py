"""Wires files or a run to a comparison of classifiers, and shows its progress."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path

from isletguard.analyses.classifiers.comparison import MAX_QUADRATIC_ROWS, Outcome, Runner, check, compare
from isletguard.analyses.classifiers.models import Contender, contenders
from isletguard.analyses.classifiers.names import BILSTM, BILSTM_RETRAINED
from isletguard.analyses.classifiers.reading import Columns, read_data
from isletguard.analyses.classifiers.results import Comparison
from isletguard.analyses.classifiers.rows import Data, Rows
from isletguard.core.seeds import stream
from isletguard.core.values import InputError
from isletguard.display.progress import Stages
from isletguard.run.folder import RunFolder

TRAINING_WINDOWS, TEST_WINDOWS = 5_000, 10_000


def on_files(
    training: Path, test: Path | None, columns: Columns, names: Sequence[str], sample: int | None, seed: int
) -> Comparison:
    data = read_data(training, test, columns)
    if sample:
        data = replace(data, training=data.training.sample(sample, stream(seed, "sample")))
    check(data, names)
    field = _field(names, data, seed)
    return compare(data, field, "files", seed, _runner(field))


def on_run(folder: RunFolder, names: Sequence[str], sample: int | None, seed: int) -> Comparison:
    from isletguard.analyses.classifiers import bilstm
    from isletguard.analyses.classifiers.windows import Windows
    from isletguard.fl.detectors.manifest import Detector
    from isletguard.run.homes import homes_of
    from isletguard.run.summary import Summary

    count = sample or TRAINING_WINDOWS
    if count > MAX_QUADRATIC_ROWS:
        raise InputError(f"--sample is over the limit of {MAX_QUADRATIC_ROWS:,} windows of a run")
    settings, detector = Summary.load(folder).config, Detector.load(folder.detector)
    design, models = detector.manifest.design, detector.models()
    homes = homes_of(settings, folder)
    if not all(home.is_furnished for home in homes):
        raise InputError(f"the windows are cut from the devices' data, so this needs all of {folder.devices}")
    training, test = [], []
    with Stages()("windows", len(homes)) as advance:
        for place, home in enumerate(homes):
            windows = Windows(home, design, models.estimator, seed)
            # The shares are as equal as whole numbers allow, and add up to the count.
            if share := (count + place) // len(homes):
                training.append(windows.training(share))
            test.append(windows.test((TEST_WINDOWS + place) // len(homes)))
            advance()
    data = Data(Rows.joined(training), Rows.joined(test))
    check(data, names)
    field = _field(names, data, seed)
    if BILSTM_RETRAINED in names:
        field[BILSTM_RETRAINED] = bilstm.retrained(design, settings.rounds, seed)
    field[BILSTM] = bilstm.exported(design, models.classifier)
    return compare(data, field, "run", seed, _runner(field))


def _field(names: Sequence[str], data: Data, seed: int) -> dict[str, Contender]:
    everyone = contenders(int(stream(seed, "classifiers").integers(2**32)), len(data.training))
    return {name: contender for name, contender in everyone.items() if name in names}


def _runner(field: Mapping[str, Contender]) -> Runner:
    """A model works on a thread of its own: compiled solvers do not heed Ctrl-C."""
    stage, places = Stages(), itertools.count(1)

    def run(name: str, turn: Callable[[], Outcome]) -> Outcome:
        title = f"{next(places):2}/{len(field)} {name:<{max(map(len, field))}}"
        with stage(title), ThreadPool(1) as pool:
            return pool.apply(turn)

    return run
