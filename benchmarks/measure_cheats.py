"""Measures what further kinds of free-rider and false count earn, by replaying the rounds of honest runs.

    python -m benchmarks.measure_cheats RUN...

Each device in turn has its counts replaced, or the first and the last their updates, and the provider's
screen judges every round again. The global models stay those of the honest run, and `loss` is left out.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.markdown_tables import print_markdown
from isletguard.clients.free_riding import made_up_change
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats
from isletguard.fl import network
from isletguard.fl.network import Tier, Weights
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.ledger.rewards.allocation import allocate
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary
from isletguard.server.aggregation import WeightedUpdate
from isletguard.server.counts import trains_as_default
from isletguard.server.evidence import EvidenceFolder
from isletguard.server.roster import MEDIAN_MULTIPLE
from isletguard.server.screening import UpdateScreen

Echo = Callable[[Sequence[Floats], Floats, np.random.Generator], Floats]
"""From an array's global changes so far and the device's last honest change, what the cheat sends again."""


@dataclass(frozen=True)
class Cheat:
    """How the cheats differ from honest devices. A made-up change has the lengths of the honest one."""

    echo: Echo | None = None
    cosine: float = 1.0
    from_round: int = 1
    inflation: float = 1.0
    stretch: float = 1.0
    devices: int = 1


def _last(changes: Sequence[Floats], own: Floats, rng: np.random.Generator) -> Floats:
    return changes[-1]


def _mixed(changes: Sequence[Floats], own: Floats, rng: np.random.Generator) -> Floats:
    """Draw noise with the covariances that the rows and the columns of the global changes have."""
    if own.ndim != 2:
        return changes[-1]
    one, other = changes[-1], changes[int(rng.integers(len(changes)))]
    return one @ rng.normal(size=own.T.shape) @ other if one.any() and other.any() else one


CHEATS = {
    "Noise": Cheat(_last, 0),
    "The last global change": Cheat(_last),
    **{
        f"The last global change with noise, at cosine {cosine}": Cheat(_last, cosine)
        for cosine in (0.99, 0.7, 0.1)
    },
    "The global change of five rounds before": Cheat(lambda changes, *_: changes[-min(5, len(changes))], 0.9),
    "The mean of all global changes": Cheat(lambda changes, *_: np.mean(changes, axis=0), 0.9),
    "Noise as large as each weight's last change": Cheat(
        lambda changes, own, rng: changes[-1] * rng.normal(size=own.shape)
    ),
    "The last global change, shuffled": Cheat(lambda changes, _, rng: rng.permuted(changes[-1])),
    "Trains in round 1, then echoes with noise": Cheat(_last, 0.7, from_round=2),
    "Trains in round 1, then repeats that with noise": Cheat(lambda _, own, __: own, 0.7, from_round=2),
    "Trains in rounds 1 to 5, then echoes with noise": Cheat(_last, 0.7, from_round=6),
    "Two devices send the same noise": Cheat(_last, 0, devices=2),
    **{f"A count {factor} times the truth": Cheat(inflation=factor) for factor in (1.5, 2, 3, 100)},
    "Two devices double their counts": Cheat(inflation=2, devices=2),
    "The signs of the last global change": Cheat(lambda changes, *_: np.sign(changes[-1])),
    "Noise with the global changes' pattern": Cheat(_mixed),
    "Twice the count, and a change 1.4 times as long": Cheat(inflation=2, stretch=1.4),
}


class StoredRun:
    """An honest run's models and accepted updates, in memory."""

    def __init__(self, root: Path) -> None:
        folder = RunFolder.finished(root)
        summary, store, evidence = (
            Summary.load(folder),
            ContentStore(folder.store),
            EvidenceFolder(folder.evidence),
        )
        self.settings = summary.config
        self.models: defaultdict[Tier, list[Weights]] = defaultdict(list)
        self.updates: defaultdict[Tier, list[list[WeightedUpdate]]] = defaultdict(list)
        for model in (*summary.initial_models, *summary.rounds):
            self.models[model.tier].append(network.decode(store.get(model.model_cid or "")))
        for each in summary.rounds:
            self.updates[each.tier].append(evidence.updates(evidence.load(each.tier, each.round)))
        self.names = sorted({each.name for updates in self.updates[Tier.ESTIMATOR] for each in updates})

    def notes(self, cheat: Cheat, cheats: Collection[str]) -> Mapping[str, int]:
        """Return each device's notes by the rule `samples`, if these devices cheat."""
        design = self.settings.detector
        screen, counted = (
            UpdateScreen(lambda *_: lambda _: 1.0, design.schedule, is_default=trains_as_default(design)),
            Counter[str](),
        )
        for tier in Tier:
            last_honest: dict[str, Weights] = {}
            for number, honest in enumerate(self.updates[tier], 1):
                models = self.models[tier][:number]
                sent = [
                    _played(cheat, each, models, last_honest) if each.name in cheats else each
                    for each in honest
                ]
                cap = int(MEDIAN_MULTIPLE * np.median([each.samples for each in sent]))
                sent = [replace(each, samples=min(each.samples, cap)) for each in sent]
                refused = screen.refusals(tier, number, {tier: models[-1]}, sent)
                accepted = screen.counted(
                    tier, models[-1], [each for each in sent if each.name not in refused]
                )
                screen.remember(tier, models[-1], accepted, refused)
                counted.update({each.name: each.samples for each in accepted})
        return Counter(allocate(counted, self.settings.rewards.pool_size))


def _played(
    cheat: Cheat, honest: WeightedUpdate, models: Sequence[Weights], last_honest: dict[str, Weights]
) -> WeightedUpdate:
    """Return what a cheat sends in place of its honest update. Two cheats draw the same noise."""
    model, rng = models[-1], stream(0, "cheat", len(models))
    change: Weights = {name: honest.weights[name] - model[name] for name in model}
    if cheat.echo is None or len(models) < cheat.from_round:
        last_honest[honest.name] = change
    else:
        own = last_honest.get(honest.name, change)
        earlier = models if len(models) > 1 else [model, model]
        echo = {
            name: cheat.echo(list(np.diff([each[name] for each in earlier], axis=0)), own[name], rng)
            for name in model
        }
        change = made_up_change(echo, cheat.cosine, change, rng)
    weights = {name: model[name] + np.float32(cheat.stretch) * change[name] for name in model}
    return WeightedUpdate(honest.name, weights, round(cheat.inflation * honest.samples))


def cell(run: StoredRun, cheat: Cheat, honest: Mapping[str, int]) -> str:
    """Return the most notes that a cheat gets, its largest gain, and the largest loss of an honest device."""
    most, gain, loss = 0, -sum(honest.values()), 0
    last = len(run.names) - cheat.devices
    for first in (0, last) if cheat.echo else range(last + 1):
        cheats = run.names[first : first + cheat.devices]
        notes = run.notes(cheat, cheats)
        most = max(most, *(notes[name] for name in cheats))
        gain = max(gain, *(notes[name] - honest[name] for name in cheats))
        loss = max(loss, *(honest[name] - notes[name] for name in run.names if name not in cheats))
    return f"{most}, {gain:+}, {loss}".replace("-", "−").replace("+0", "0")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="+")
    runs = [StoredRun(root) for root in parser.parse_args().runs]
    honest = [run.notes(Cheat(), ()) for run in runs]
    rows = [
        [name, *(cell(run, cheat, notes) for run, notes in zip(runs, honest, strict=True))]
        for name, cheat in CHEATS.items()
    ]
    print_markdown("cheats", ["Cheat", *(f"Design `{run.settings.detector.design}`" for run in runs)], rows)


if __name__ == "__main__":
    main()
