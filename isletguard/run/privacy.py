"""Derives a differentially private run's noise from its settings, and says when the run is too small."""

import logging

from isletguard.fl import network
from isletguard.fl.private.privacy import Noise
from isletguard.fl.vdaf.noise import require_libraries
from isletguard.run.settings import Settings

_log = logging.getLogger(__name__)


def noise_of(settings: Settings) -> Noise | None:
    """Return the noise that keeps the run's budget, or None if it has none."""
    if (budget := settings.privacy_budget) is None:
        return None
    require_libraries()
    return Noise.calibrated(budget, settings.rounds, sum(settings.weights) or settings.clients)


def warn_of_noise(settings: Settings) -> None:
    """Warn, before any work, if the noise will drown the updates."""
    if (noise := noise_of(settings)) is None:
        return
    from isletguard.clients.private.reference import initial_models

    models = initial_models(settings.detector, settings.seed).values()
    needed = noise.useful_weight(max(len(network.flatten(each)) for each in models))
    if noise.total_weight < needed:
        _log.warning(
            "This run will learn nothing: the noise for an epsilon of %g needs at least %s people, and it "
            "counts %s. A site counts as many as its weight. A simulated run's detector will serve better.",
            settings.epsilon,
            f"{needed:,}",
            f"{noise.total_weight:,}",
        )
