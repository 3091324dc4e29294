"""The classifier's examples from one span: attack-free steps and steps of episodes, drawn on demand."""

from collections.abc import Iterable

import numpy as np

from fl.episodes.blocks import Block
from fl.episodes.calibration import Calibration
from fl.episodes.features import CHECKED, LAGS, Observation, Watcher
from fl.examples import Examples, Predictor
from fl.signals import Flags, Floats, Integers

ATTACKED_SHARE = 0.5
# Of examples that lack all device errors, as real records do, and of those that lack any one.
_BARE_SHARE, _PARTLY_BARE_SHARE = 0.2, 0.1
# A loud attack should be caught at its first step, which is only one of its 48.
_ONSET_REPEATS = 8


class Lessons:
    """Keeps each step's features once, and cuts windows from them when they are drawn."""

    def __init__(self, blocks: Iterable[Block], estimator: Predictor) -> None:
        self._parts: list[Floats] = []
        quiet_steps, attacked_steps = [], []
        for block in blocks:
            quiet, attacked = block.watched.observe(
                Watcher(Calibration.fit(block.calibration, estimator), estimator)
            )
            quiet_steps.append(self._keep(quiet, np.arange(quiet.ready.shape[1]) >= block.lead_steps))
            visible = np.arange(attacked.ready.shape[1]) >= block.watched.drills.visible_from[:, None]
            first = (np.arange(visible.shape[1]) == 0) & visible
            attacked_steps.append(self._keep(attacked, visible + _ONSET_REPEATS * first))
        self._features = np.concatenate(self._parts)
        self._parts.clear()
        self._quiet, self._attacked = np.concatenate(quiet_steps), np.concatenate(attacked_steps)

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        malicious = np.arange(count) < ATTACKED_SHARE * count
        steps = np.where(malicious, rng.choice(self._attacked, count), rng.choice(self._quiet, count))
        windows = self._features[steps[:, None] - np.array(LAGS)].astype(np.float32)
        bare = rng.random(count) < _BARE_SHARE
        for error, checked in CHECKED.items():
            hidden = bare | (rng.random(count) < _PARTLY_BARE_SHARE)
            windows[hidden, :, error] = windows[hidden, :, checked] = 0
        return Examples(windows, malicious[:, None].astype(np.float32))

    def _keep(self, observation: Observation, wanted: Flags | Integers) -> Integers:
        """Store the features with the past that windows reach, and give each place as often as wanted."""
        views = observation.features
        rows = np.concatenate([views[:, 0, :, :-1].swapaxes(1, 2), views[..., -1]], axis=1, dtype=np.float16)
        first = sum(map(len, self._parts))
        self._parts.append(rows.reshape(-1, rows.shape[-1]))
        places = first + np.arange(rows.shape[0] * rows.shape[1]).reshape(rows.shape[:2])
        return np.repeat(places[:, max(LAGS) :].ravel(), (wanted * observation.ready).ravel())
