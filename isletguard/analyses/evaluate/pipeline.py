"""Evaluates a finished run: loads its detector and devices, and builds the cases that were asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from isletguard.analyses.evaluate import standard_cases as standard
from isletguard.analyses.evaluate.cases import Case, first_unseen_step, injected_case, labelled_case
from isletguard.analyses.evaluate.evaluator import EvaluationConfig, Evaluator
from isletguard.analyses.evaluate.results import CaseSource, Evaluation
from isletguard.core.errors import InputError
from isletguard.core.plugins import Plugin
from isletguard.core.seeds import stream
from isletguard.core.signals import Signals
from isletguard.display.progress import StageTimer
from isletguard.display.terminal import say
from isletguard.fl.detectors.episodes.injection import INJECTIONS
from isletguard.fl.detectors.manifest import Detector
from isletguard.run.devices import device_folders
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary
from isletguard.simulator.attacks import kind_named

if TYPE_CHECKING:
    from isletguard.analyses.evaluate.baselines import TrainedBaselines


@dataclass(frozen=True)
class EvaluationRequest:
    """Says what to evaluate on, and with which baselines. Without traces or records, it is simulated."""

    seed: int
    traces: Sequence[Path]
    records: Mapping[str, Signals]  # by where they were read from
    plugin: object  # the user's own detector, or its `module:callable`, or None
    leave_out: str | None
    retrain: bool
    days: int | None
    episodes: int | None

    def __post_init__(self) -> None:
        if self.traces and self.records:
            raise InputError("give `traces=` or `records=`, not both")
        standard.check_sizes(self.source, self.days, self.episodes)

    @property
    def source(self) -> CaseSource:
        return "traces" if self.traces else "records" if self.records else "simulation"


def evaluate(folder: RunFolder, request: EvaluationRequest, stage: StageTimer) -> Evaluation:
    """Evaluate a run's exported detector beside the baselines."""
    summary, detector = Summary.load(folder), Detector.load(folder.detector)
    left_out = request.leave_out
    if request.source == summary.data == "simulation" and request.retrain:
        left_out = left_out or standard.LEFT_OUT
    if left_out:
        kind_named(left_out)
        if summary.data == "records" or not request.retrain:
            raise InputError("`leave_out=` retrains a simulated run without one attack on its loop")
    plugin = None if request.plugin is None else Plugin.load(request.plugin, "detector", "detector")
    with stage("cases"):
        cases, half_size = _cases(request, folder, summary)
    baselines = _baselines(folder, summary, stage) if request.retrain else None
    config = EvaluationConfig(
        detector, request.source, cases, half_size, baselines, left_out, plugin, request.seed
    )
    return Evaluator(config, stage).evaluate()


def _cases(
    request: EvaluationRequest, folder: RunFolder, summary: Summary
) -> tuple[list[Case], list[Case] | None]:
    """Return the cases and, if they are simulated, the same with attacks of half the size."""
    if request.traces:
        return [labelled_case(path) for path in request.traces], None
    if request.records:
        kinds = list(INJECTIONS) * (request.episodes or standard.INJECTIONS_PER_KIND)
        rng, seen = stream(request.seed, "injections"), _learnt_from(folder, summary)
        return [
            injected_case(signals, name, kinds, rng, first_unseen_step(signals, seen))
            for name, signals in request.records.items()
        ], None
    return standard.standard_cases(
        standard.outside_patients(summary.config.clients if summary.data == "simulation" else 0),
        request.days or standard.ATTACK_FREE_DAYS,
        request.episodes or standard.EPISODES_PER_KIND,
        request.seed,
    )


def _learnt_from(folder: RunFolder, summary: Summary) -> list[Signals]:
    """Return the real readings that trained the detector or set its threshold, which must not judge it."""
    if summary.data != "records":
        return []
    folders = [device for device in device_folders(summary.config, folder) if device.is_initialized]
    if len(folders) != summary.config.clients:
        say(f"Without all of {folder.devices}, days that the run trained on cannot be told and left out.")
    return [device.signals()[: device.profile().test_from_step] for device in folders]


def _baselines(folder: RunFolder, summary: Summary, stage: StageTimer) -> "TrainedBaselines | None":
    """Load the devices' data for the baselines that train. They need attack episodes, or there are none."""
    settings = summary.config
    if settings.detector.requirements.attacks != "episodes":
        return None
    folders = device_folders(settings, folder)
    if not all(device.is_initialized for device in folders):
        raise InputError(
            f"the baselines that train need all of {folder.devices}; add `retrain=False` to go without"
        )
    with stage("load"):
        from isletguard.analyses.evaluate.baselines import TrainedBaselines

        devices = [(device.profile(), device.labelled_history()) for device in folders]
    return TrainedBaselines(settings.detector, devices, settings.rounds, settings.seed)
