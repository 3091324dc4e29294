"""Makes up changes without training, as the free-riders of Lin et al. (2019) and Fraboni et al. (2021) do."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from isletguard.core.files import read_bytes, write_atomic
from isletguard.core.signals import Floats
from isletguard.fl import network
from isletguard.fl.network import Tier, Weights

# Each kind's cosine with the last global change. The middle one is about that of an honest change.
ECHO_COSINES = {"noise": 0.0, "echo-global-noise": 0.3, "echo-global": 1.0}


def made_up_change(echo: Weights, cosine: float, like: Weights, rng: np.random.Generator) -> Weights:
    """Mix an earlier change with Gaussian noise, and give each array the length that it has in `like`.

    Where there is nothing to echo, as in a tier's first round, noise stands in.
    """
    change = {}
    for name in sorted(like):
        noise = _unit(rng.normal(size=like[name].shape))
        mixed = cosine * _unit(echo[name]) + (1 - cosine**2) ** 0.5 * noise if echo[name].any() else noise
        change[name] = (np.linalg.norm(like[name]) * _unit(mixed)).astype(np.float32)
    return change


@dataclass(frozen=True)
class SeenModels:
    """The global models that a free-rider was sent. They are on its disk, so that a resumed run repeats."""

    folder: Path

    def last_change(self, tier: Tier, round_: int, model: Weights) -> Weights:
        """Keep this round's model, and return how it differs from the one seen before, or zeros if none."""
        path = self.folder / f"{tier}-{round_:05}.safetensors"
        write_atomic(path, network.encode(model))
        earlier = sorted(each for each in self.folder.glob(f"{tier}-*") if each < path)
        for stale in earlier[:-1]:
            stale.unlink()
        before = network.decode(read_bytes(earlier[-1])) if earlier else model
        return {name: model[name] - before[name] for name in model}


def _unit(values: Floats) -> Floats:
    return values / (np.linalg.norm(values) or 1)
