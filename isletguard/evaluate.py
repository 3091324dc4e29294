"""Wires a run's detector and devices to an evaluation, and keeps the result in the run folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from assurance import standard
from assurance.cases import recorded_case
from assurance.evaluation import Brief, Evaluator
from assurance.plugin import Plugin
from assurance.results import Evaluation
from clients.attacks import kind_named
from clients.home import Home
from fl.detector import Detector
from fl.episodes.design import EpisodeDesign
from fl.values import InputError
from isletguard.folder import RunFolder
from isletguard.progress import Stages
from isletguard.settings import Settings
from isletguard.summary import Summary

if TYPE_CHECKING:
    from assurance.rivals import Rivals


@dataclass(frozen=True)
class Request:
    seed: int
    traces: Sequence[Path]
    plugin: str | None
    left_out: str | None
    retrain: bool
    days: int | None
    episodes: int | None


def evaluate(folder: RunFolder, request: Request, stage: Stages) -> Evaluation:
    settings, detector = Summary.load(folder).config, Detector.load(folder.detector)
    left_out = request.left_out or standard.LEFT_OUT
    kind_named(left_out)
    plugin = Plugin.load(request.plugin) if request.plugin else None
    homes = [Home(path.parent) for path in sorted(folder.devices.glob("*/device.json"))]
    retrain = request.retrain and isinstance(settings.detector, EpisodeDesign)
    if retrain and len(homes) != settings.clients:
        raise InputError(
            f"the baselines that train need all of {folder.devices}; add --no-retrain to go without"
        )
    with stage("cases"):
        if request.traces:
            cases, half_size = [recorded_case(path) for path in request.traces], None
        else:
            cases, half_size = standard.standard_cases(
                standard.outside_patients(settings.clients),
                request.days or standard.ATTACK_FREE_DAYS,
                request.episodes or standard.EPISODES_PER_KIND,
                request.seed,
            )
    rivals = _rivals(settings, homes, stage) if retrain else None
    return Evaluator(
        Brief(detector, cases, half_size, rivals, left_out, plugin, request.seed), stage
    ).evaluate()


def _rivals(settings: Settings, homes: Sequence[Home], stage: Stages) -> "Rivals":
    assert isinstance(settings.detector, EpisodeDesign)
    with stage("load"):
        from assurance.rivals import Rivals

        devices = [(home.profile(), home.drilled()) for home in homes]
    return Rivals(settings.detector, devices, settings.rounds, settings.seed)
