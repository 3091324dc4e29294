"""Draws the classifier's examples from one span, out of attack-free steps and steps of episodes."""

from collections.abc import Iterable

import numpy as np

from isletguard.core.signals import Floats, Integers
from isletguard.fl.detectors.episodes.blocks import HistoryBlock
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import (
    CHECKED,
    CONTEXT,
    FEATURES,
    IN_USUAL_ERRORS,
    LAGS,
    FeatureExtractor,
)
from isletguard.fl.examples import Examples, Predictor

# The share of examples that lack all device errors, as real records do, and that lack any one of them.
_BARE_SHARE, _PARTLY_BARE_SHARE = 0.2, 0.1
# A loud attack should be caught at its first step, which is only one of its 48.
_ONSET_REPEATS = 8
# Each example is made a little like someone else's, since a federation has few people in it.
_SCALE_SPREAD, _CONTEXT_SPREAD = 0.12, 0.15


class WindowSampler:
    """Samples windows on demand. It keeps each step's features once, and each window as indices."""

    def __init__(self, blocks: Iterable[HistoryBlock], estimator: Predictor) -> None:
        parts: list[Floats] = [np.zeros((1, FEATURES), np.float16)]  # what precedes any history

        def keep(features: Floats) -> Integers:
            first = sum(map(len, parts))
            parts.append(features[..., -1].reshape(-1, FEATURES).astype(np.float16))
            return np.arange(first, first + len(parts[-1]), dtype=np.int32).reshape(features.shape[:2])

        quiet_windows, attacked_windows = [], []
        for block in blocks:
            attack_episodes = block.watched.attack_episodes
            quiet, attacked = block.watched.observe(
                FeatureExtractor(Calibration.fit(block.calibration, estimator), estimator)
            )
            history = np.pad(keep(quiet.features), ((0, 0), (max(LAGS), 0)))
            watched = quiet.ready & (np.arange(quiet.ready.shape[1]) >= block.lead_steps)
            quiet_windows.append(_windows(history)[watched])

            episodes = np.hstack(
                [history[0, attack_episodes.onsets[:, None] + np.arange(max(LAGS))], keep(attacked.features)]
            )
            visible = np.arange(attacked.ready.shape[1]) >= attack_episodes.visible_from[:, None]
            repeats = (attacked.ready & visible).astype(int)
            repeats[:, 0] *= 1 + _ONSET_REPEATS
            attacked_windows.append(
                np.repeat(_windows(episodes).reshape(-1, len(LAGS)), repeats.ravel(), axis=0)
            )
        self._features = np.concatenate(parts)
        self._quiet, self._attacked = np.concatenate(quiet_windows), np.concatenate(attacked_windows)

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        """Draw `count` augmented examples, half of them attacked."""
        malicious = np.arange(count)[:, None] < count // 2
        indices = np.where(malicious, rng.choice(self._attacked, count), rng.choice(self._quiet, count))
        windows = self._features[indices].astype(np.float32)
        windows[..., IN_USUAL_ERRORS] *= rng.lognormal(0, _SCALE_SPREAD, (count, 1, 1)).astype(np.float32)
        context = windows[..., CONTEXT]
        context += _CONTEXT_SPREAD * rng.standard_normal((count, 1, context.shape[-1]), np.float32)
        bare = rng.random(count) < _BARE_SHARE
        for error, checked in CHECKED.items():
            hidden = bare | (rng.random(count) < _PARTLY_BARE_SHARE)
            windows[hidden, :, error] = windows[hidden, :, checked] = 0
        return Examples(windows, malicious.astype(np.float32))


def _windows(indices: Integers) -> Integers:
    """Turn steps (row, time) into windows (row, time, lag). The first `max(LAGS)` serve only as a past."""
    return indices[:, np.arange(max(LAGS), indices.shape[1])[:, None] - np.array(LAGS)]
