"""Each design scores alike wherever it runs, and a design of one's own needs only a registry entry."""

from typing import ClassVar, Literal

import numpy as np
import pytest

from isletguard.analyses.evaluate.cases import NEVER, Case
from isletguard.analyses.evaluate.scoring import detector_scores
from isletguard.analyses.threats.closed_loop import WATCHED_FROM, TargetPatient
from isletguard.clients.population import for_paper
from isletguard.clients.storage import DeviceFolder
from isletguard.core.dosing import Therapy
from isletguard.core.errors import InputError
from isletguard.core.signals import CHANNELS, Signals
from isletguard.fl.detectors import base, registry
from isletguard.fl.detectors.dataset import Models
from isletguard.fl.detectors.episodes.attack_episodes import AttackEpisodes, LabelledHistory
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.online import RecordingResult, StepResult
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.fl.network import Tier
from isletguard.monitor import Monitor
from isletguard.monitor.batch import judge_rows
from isletguard.run.config import read_settings
from isletguard.simulator.conditions import LABORATORY
from isletguard.simulator.loop import start_loop

NO_FILES = dict.fromkeys(Tier, b"")


class HighGlucose:
    """Scores each reading by how far it is over a limit, online and for whole streams."""

    def __init__(self, limit_mg_dl, signals=None):
        self.limit_mg_dl = limit_mg_dl
        self.scores = self.doubts = signals and self.margins(signals)

    def margins(self, signals):
        return signals.glucose_mg_dl - self.limit_mg_dl

    def branch(self, onsets, branches):
        return (self.margins(branches),) * 2

    def assess(self, signals):
        return StepResult(np.nan, np.nan, self.margins(signals)[-1], "glucose", False)

    def review(self, signals):
        margins = self.margins(signals)
        return RecordingResult(margins, np.full(signals.steps, "glucose"), margins > 0)


class HighGlucoseSpec(base.BaseDetectorSpec):
    design: Literal["high"] = "high"
    limit_mg_dl: float = 150

    requirements: ClassVar = base.DataRequirements("samples", "laboratory", records_refusal="a toy")

    def default_architecture(self, tier):
        return PaperSpec().architecture(tier)

    def default_schedule(self, tier):
        return PaperSpec().schedule(tier)

    def choose_threshold(self, sweep):
        return 0

    def dataset(self, spans, therapy, seed, left_out=None):
        return spans

    def online(self, models, baseline, past):
        return HighGlucose(self.limit_mg_dl)

    def score(self, models, baseline, past, signals):
        return HighGlucose(self.limit_mg_dl, signals)


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(registry.DESIGNS, "high", HighGlucoseSpec)


@pytest.fixture(scope="module")
def loop():
    lived = start_loop(["adult#002"], LABORATORY, 6, 0, "designs")
    lived.advance()
    return lived


def test_a_registered_design_is_read_from_settings_and_from_a_manifest(registered, tmp_path):
    config = tmp_path / "run.toml"
    config.write_text("clients = 20\n[detector]\ndesign = 'high'\nlimit_mg_dl = 200\n")
    settings = read_settings(config)
    assert settings.detector == HighGlucoseSpec(limit_mg_dl=200)
    assert (settings.conditions, settings.history_scale) == (LABORATORY, 1)
    files = Detector.assemble(settings.detector, 0.0, NO_FILES).files
    assert Detector.parse(files).manifest.design == settings.detector
    with pytest.raises(InputError, match="a toy"):
        read_settings(config, records=20)

    config.write_text("detector.limit_mg_dl = 200")
    with pytest.raises(InputError, match=r"it needs detector\.design = 'high'"):
        read_settings(config)


def test_a_registered_design_gets_the_devices_history(tmp_path):
    patient_data = next(for_paper({0: 0.05}, LABORATORY, 0))
    DeviceFolder(tmp_path).initialize(patient_data)
    spans = DeviceFolder(tmp_path).dataset(HighGlucoseSpec(), 0)
    assert spans.training.history.steps == patient_data.profile.validation_from_step


def test_a_manifest_of_an_unknown_design_is_refused():
    with pytest.raises(InputError, match="from a later version"):
        Detector.parse(Detector.assemble(HighGlucoseSpec(), 0.0, NO_FILES).files)


def monitor_scores(detector, baseline, signals, overlap_steps=0):
    monitor = Monitor(detector, baseline, overlap_steps)
    steps = np.column_stack([getattr(signals, name) for name in CHANNELS]).tolist()
    return np.array([monitor.step(**dict(zip(CHANNELS, step, strict=True))).score for step in steps], float)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "tolerance"),
    [(PaperSpec(), 1e-6), (PaperSpec(window=16), 1e-6), (EpisodeSpec(), 2e-3), (HighGlucoseSpec(), 0)],
    ids=["paper", "paper-16", "episodes", "own"],
)
def test_evaluate_threats_and_detect_score_as_the_monitor_does(design, tolerance, loop, monkeypatch):
    """The stand-ins for the models read every step and feature of their windows."""
    outputs = design.architecture(Tier.ESTIMATOR).outputs
    models = Models(
        lambda windows: np.repeat(windows.mean(axis=(1, 2))[:, None], outputs, axis=1),
        lambda windows: np.abs(windows).mean(axis=(1, 2))[:, None] - 0.2,
        0.0,
    )
    monkeypatch.setattr(Detector, "models", lambda _: models)
    detector = Detector.assemble(design, 0.0, NO_FILES)
    baseline, watched = loop.seen[0, :WATCHED_FROM], loop.seen[0, WATCHED_FROM:]

    # The first attack begins during the warm-up.
    onsets, changes = np.array([3, 100]), np.tile(np.repeat([0, 0.5, -0.3], [2, 1, 37]), (2, 1))
    target = TargetPatient(detector, loop, 0)
    played = target.play(WATCHED_FROM + onsets, changes)
    quiet = monitor_scores(detector, baseline, watched)
    attacked = [
        monitor_scores(detector, baseline, Signals.joined([watched[:onset], played.seen[row]]))[onset:]
        for row, onset in enumerate(onsets)
    ]
    np.testing.assert_array_equal(target.flagged[WATCHED_FROM:], quiet > 0)
    np.testing.assert_array_equal(played.flagged, np.array(attacked) > 0)
    assert not np.all(played.flagged)

    rows = judge_rows(Monitor(detector, baseline), watched, np.arange(watched.steps))
    np.testing.assert_array_equal(rows.score, quiet.round(3))

    # An evaluation's stream begins with its days of calibration. It knows the pump's settings.
    history, onset = loop.seen[0], WATCHED_FROM + onsets[1]
    episodes = AttackEpisodes(np.array([onset]), np.array(["bias_up"]), np.zeros(1, int), played.seen[1:])
    case = Case(
        LabelledHistory(history, episodes),
        WATCHED_FROM,
        np.ones(history.steps, bool),
        np.array([played.seen.steps]),
        np.array([NEVER]),
        Therapy(loop.therapy.basal_u[0], loop.therapy.carbs_g_per_u[0]),
    )
    scored = detector_scores(design, models, case)
    lived = monitor_scores(
        detector, baseline, Signals.joined([history[:onset], played.seen[1]]), WATCHED_FROM
    )
    np.testing.assert_allclose(np.append(scored.history[:onset], scored.episodes), lived, atol=tolerance)
