"""Short runs of both designs, end to end, give the models and features that they gave before.

`tests/stored/pinned.json` holds the expected values. After a deliberate change to training or to the
features, write it again with `python -m tests.test_pinned`.
"""

import hashlib
import json
import platform
import tempfile
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__

from isletguard.core.process import configure_process
from isletguard.core.seeds import stream
from isletguard.core.signals import STEPS_PER_DAY
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import FeatureExtractor
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.episodes import simulate_scenarios
from isletguard.simulator.loop import start_loop
from isletguard.simulator.scenarios import Scenario
from tests.commands.folders import passed_audit
from tests.commands.invoke import ROOT, isletguard

PINNED = ROOT / "tests/stored/pinned.json"
DESIGNS = {"episodes": "data_scale = 0.03", "paper": "data_scale = 0.1\ndetector.design = 'paper'"}


def arithmetic():
    """Identify the processor and the libraries, on which the last bits of a model depend."""
    cpuinfo = Path("/proc/cpuinfo")
    processor = cpuinfo.read_text().splitlines()[1:5] if cpuinfo.exists() else platform.processor()
    versions = [metadata.version(name) for name in ("numpy", "keras", "ai-edge-litert")]
    return hashlib.sha256(repr((processor, __cpu_features__, versions)).encode()).hexdigest()[:16]


def short_run(folder, design):
    config = folder / f"{design}.toml"
    config.write_text(f"clients = 3\nrounds = 2\nrewards.pool_size = 8\n{DESIGNS[design]}\n")
    return isletguard("run", "--config", config, "--out", folder / design, "--json").json()


def hashes(summary):
    models = [*summary["initial_models"], *summary["rounds"]]
    return [*(each["model_sha256"] for each in models), summary["detector"]["sha256"]]


def losses(summary):
    return [each["validation_loss"] for each in summary["rounds"]]


def feature_vector():
    """The classifier's features two hours into an attack, under a first tier that needs no training."""

    def estimator(windows):
        return windows[:, -1, :4] / 10

    loop = start_loop(["adult#004"], EVERYDAY, 3, 0, "pinned")
    simulate_scenarios(loop, [Scenario(kind="overdose", onset_min=60 * 60)], stream(0, "pinned"))
    baseline, watched = loop.seen[0, : 2 * STEPS_PER_DAY], loop.seen[0, 2 * STEPS_PER_DAY : 62 * 12]
    seen = FeatureExtractor(Calibration.fit(baseline, estimator), estimator).observe(watched[None])
    return seen.features[0, -1, :, -1]


@pytest.fixture(scope="module")
def pinned():
    return json.loads(PINNED.read_text())


@pytest.fixture(scope="module", params=DESIGNS)
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pinned")
    return request.param, folder / request.param, short_run(folder, request.param)


@pytest.mark.slow
def test_a_short_run_learns_as_before_pays_and_passes_its_audit(run, pinned):
    design, folder, summary = run
    assert losses(summary) == pytest.approx(pinned[design]["losses"], rel=0.02)
    assert summary["rewards"]["unclaimed_wei"] == "0" != summary["rewards"]["paid_wei"]
    passed_audit(folder)


@pytest.mark.slow
def test_a_short_run_gives_the_same_hashes(run, pinned):
    if arithmetic() != pinned["arithmetic"]:
        pytest.skip("the hashes were pinned on another processor, or with other libraries")
    design, _, summary = run
    assert hashes(summary) == pinned[design]["hashes"]


def test_the_features_are_the_same(pinned):
    np.testing.assert_allclose(feature_vector(), pinned["features"], atol=1e-3)


if __name__ == "__main__":
    configure_process()
    values = {"arithmetic": arithmetic(), "features": feature_vector().astype(float).round(5).tolist()}
    with tempfile.TemporaryDirectory() as scratch:
        for name in DESIGNS:
            result = short_run(Path(scratch), name)
            values[name] = {"hashes": hashes(result), "losses": losses(result)}
    PINNED.write_text(json.dumps(values, indent=1) + "\n")
