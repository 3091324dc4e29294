"""Evaluates a finished run: loads its detector and devices, and builds the cases that were asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from isletguard.analyses.evaluate import standard_cases as standard
from isletguard.analyses.evaluate.cases import Case, first_unseen_step, injected_case, labelled_case
from isletguard.analyses.evaluate.evaluator import EvaluationConfig, Evaluator
from isletguard.analyses.evaluate.own_detector import OwnStream
from isletguard.analyses.evaluate.results import CaseSource, Evaluation
from isletguard.analyses.guard.choice import guards_given
from isletguard.analyses.guard.standard_guards import judge_guards
from isletguard.analyses.guard.trial import GuardTrial, TrialConfig
from isletguard.analyses.guard.watched_days import GuardDetector
from isletguard.core.errors import InputError, UnnamedPluginError
from isletguard.core.plugins import Plugin, plugins_in, supply_plugins
from isletguard.core.seeds import stream
from isletguard.core.signals import Signals
from isletguard.display.progress import StageTimer
from isletguard.display.terminal import say
from isletguard.fl.detectors.episodes.injection import INJECTIONS
from isletguard.fl.detectors.manifest import Detector
from isletguard.run.devices import device_folders
from isletguard.run.folder import RunFolder
from isletguard.run.patients import run_patients
from isletguard.run.summary import Summary
from isletguard.simulator.attack_choice import kinds_given
from isletguard.simulator.attacks import KINDS, kind_named
from isletguard.simulator.controller_choice import controller_name, controller_named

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
    controller: object = None  # a name, module:callable or an object
    attacks: Sequence[object] = ()  # likewise; they are played in place of the standard ones
    patients: int | None = None  # at most
    models: Mapping[str, object] = field(default_factory=dict)  # the run's own, by tier, to train baselines
    # Sets of countermeasures to judge beside the default one. With None, no response is simulated.
    guards: Sequence[object] | None = ()

    def __post_init__(self) -> None:
        if self.traces and self.records:
            raise InputError("give `traces=` or `records=`, not both")
        for name, most in {"patients": 30, "days": 365, "episodes": 100}.items():
            if (count := getattr(self, name)) is not None and count not in range(1, most + 1):
                raise InputError(f"`{name}=` cannot be {count!r}: it should be from 1 to {most}")
        standard.check_sizes(self.source, self.days, self.episodes)
        if self.source != "simulation" and (self.controller is not None or self.attacks or self.patients):
            raise InputError("files are not simulated; drop `controller=`, `attack=` and `patients=`")
        if self.source != "simulation" and self.guards:
            raise InputError("nobody responds to an alert in a file; drop `guard=`")

    @property
    def sample(self) -> standard.EvaluationSample:
        """The size of a simulated evaluation, which is smaller by default under oref0."""
        default = (
            standard.OREF0_SAMPLE if controller_name(self.controller) == "oref0" else standard.STANDARD_SAMPLE
        )
        return standard.EvaluationSample(
            self.patients or default.patients, self.days or default.days, self.episodes or default.episodes
        )

    @property
    def source(self) -> CaseSource:
        return "traces" if self.traces else "records" if self.records else "simulation"


def evaluate(folder: RunFolder, request: EvaluationRequest, stage: StageTimer) -> Evaluation:
    """Evaluate a run's exported detector beside the baselines."""
    summary, detector = Summary.load(folder), Detector.load(folder.detector)
    summary = summary.model_copy(update={"config": supply_plugins(summary.config, request.models)})
    left_out, retrain = request.leave_out, request.retrain
    design = summary.config.detector
    missing = [each for each in plugins_in(design) if not each.is_loaded]
    if retrain and missing and design.requirements.attacks == "episodes":
        if left_out:
            raise UnnamedPluginError(missing[0].request(*missing[1:]))
        say(f"The baselines that train are left out: {missing[0].request(*missing[1:])}.")
        retrain = False
    if request.source == summary.data == "simulation" and retrain and not request.attacks:
        left_out = left_out or standard.LEFT_OUT
    if left_out:
        kind_named(left_out)
        if summary.data == "records" or not retrain:
            raise InputError("`leave_out=` retrains a simulated run without one attack on its loop")
    plugin = None if request.plugin is None else Plugin.load(request.plugin, "detector", "detector")
    chosen, trial, half_size = guards_given(request.guards or ()), None, None
    with stage("cases"):
        if request.source == "simulation":
            cases, half_size, trial = _simulated(request, summary)
        else:
            cases = _recorded(request, folder, summary)
    baselines = _baselines(folder, summary, stage) if retrain else None
    config = EvaluationConfig(
        detector, request.source, cases, half_size, baselines, left_out, plugin, request.seed
    )
    evaluator, guard = Evaluator(config, stage), None
    evaluation = evaluator.evaluate()
    if trial and request.guards is not None:
        own = (
            GuardDetector(partial(OwnStream, plugin), evaluator.own_threshold, workers=1) if plugin else None
        )
        guard = judge_guards(trial, GuardDetector.of(detector), own, chosen, stage)
    played = {"controller": controller_name(request.controller), "chosen_attacks": bool(request.attacks)}
    return evaluation.model_copy(update={**played, "guard": guard})


def _recorded(request: EvaluationRequest, folder: RunFolder, summary: Summary) -> list[Case]:
    """Return the cases of labelled traces, or of records with attacks written into them."""
    if request.traces:
        return [labelled_case(path) for path in request.traces]
    kinds = list(INJECTIONS) * (request.episodes or standard.INJECTIONS_PER_KIND)
    rng, seen = stream(request.seed, "injections"), _learnt_from(folder, summary)
    return [
        injected_case(signals, name, kinds, rng, first_unseen_step(signals, seen))
        for name, signals in request.records.items()
    ]


def _simulated(
    request: EvaluationRequest, summary: Summary
) -> tuple[list[Case], list[Case] | None, GuardTrial]:
    """Return the cases, the same with attacks of half the size, and a trial of guards on the same days."""
    played, sample = kinds_given(request.attacks) or KINDS, request.sample
    patients = standard.outside_patients(run_patients(summary.config) if summary.data == "simulation" else ())
    patients = patients[: sample.patients]
    new_controller = partial(controller_named, request.controller)
    loop = standard.standard_loop(patients, sample.days, request.seed, new_controller())
    trial = GuardTrial(TrialConfig(loop, new_controller, sample.episodes, request.seed, played))
    return *standard.played_cases(loop, patients, sample.episodes, request.seed, played), trial


def _learnt_from(folder: RunFolder, summary: Summary) -> list[Signals]:
    """Return the real readings that trained the detector or set its threshold, which must not judge it."""
    if summary.data != "records":
        return []
    folders = [device for device in device_folders(summary.config, folder) if device.is_initialized]
    if len(folders) != summary.config.clients:
        say(f"Without all of {folder.devices}, days that the run trained on cannot be told and left out.")
    patients = [patient for device in folders for patient in device.patients()]
    return [each.signals()[: each.profile().test_from_step] for each in patients]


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

        patients = [patient for device in folders for patient in device.patients()]
        devices = [(each.profile(), each.labelled_history()) for each in patients]
    return TrainedBaselines(settings.detector, devices, settings.rounds, settings.seed)
