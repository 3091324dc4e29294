"""Measures what each party of a federation can tell of who took part, in open and in private training.

    python -m benchmarks.measure_membership RUN

RUN is an open run on simulated devices, which are then trained again in private. The attacker holds whole
days of someone's readings and compares a model's loss on them with that of another model which never saw them
(Yeom et al., 2018; Watson et al., 2022).
"""

import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.metrics import roc_auc_score

from benchmarks import view_attacks
from benchmarks.held_days import DESIGN, Days
from benchmarks.markdown_tables import print_markdown
from benchmarks.private_views import Absences, PartyViews, record
from benchmarks.view_attacks import HOLDINGS, ROUND_STEP, RoundUpdates, ViewAttacks
from isletguard.analyses.retraining import predictor, rounds_of
from isletguard.clients.population import for_episodes
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats
from isletguard.display.table import counted
from isletguard.fl import network
from isletguard.fl.detectors.episodes.attack_episodes import AttackEpisodes, LabelledHistory
from isletguard.fl.detectors.episodes.dataset import EpisodeDataset
from isletguard.fl.examples import Examples, Predictor, TrainingSchedule
from isletguard.fl.network import Tier, Weights
from isletguard.fl.training import trainer
from isletguard.run.config import read_settings
from isletguard.run.devices import device_folders
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary
from isletguard.server.evidence import EvidenceFolder

DEVICES, ROUNDS, LEAVES_AFTER = 5, 20, 10
DAYS, HELD_DAYS = 40, 10
# Varied patients, of whom the attacker makes a federation of their own.
SHADOWS, OUTSIDERS = range(3005, 3010), 25

Models = Mapping[tuple[Tier, int], Weights]


def auc(members: Sequence[float], others: Sequence[float]) -> str:
    """Format the AUC of telling members from others by their scores, with a bootstrap interval."""

    def area(ins: Floats, outs: Floats) -> float:
        return roc_auc_score([1] * len(ins) + [0] * len(outs), np.concatenate([ins, outs]))

    rng, samples = stream(0, "membership"), (np.array(members), np.array(others))
    low, high = stats.bootstrap(
        samples, area, n_resamples=300, method="percentile", rng=rng
    ).confidence_interval
    return f"{area(*samples):.2f} ({low:.2f}–{high:.2f})"


def by_day(pairs: Sequence[tuple[Days, Days]], score: Callable[[int, Days], Floats]) -> str:
    """Format the AUC of telling days that were trained on from the same person's other days.

    Each person's scores count from their own median, so that the test is of days and not of people.
    """
    scored = np.array([[score(index, days) for days in pair] for index, pair in enumerate(pairs)])
    scored -= np.median(scored, axis=(1, 2), keepdims=True)
    return auc(scored[:, 0].ravel().tolist(), scored[:, 1].ravel().tolist())


class Attacker:
    """Holds an open run's models and updates, its members' days, and simulated people for shadow models."""

    def __init__(self, folder: RunFolder) -> None:
        summary = Summary.load(folder)
        self.settings, self._folder = summary.config, folder
        given = self.settings.detector, self.settings.clients, self.settings.rounds, self.settings.private
        if (
            summary.data != "simulation"
            or given != (DESIGN, DEVICES, ROUNDS, False)
            or self.settings.history_scale < 1
        ):
            sys.exit("This needs a default run on simulated devices, with any seed.")
        self.models = {
            (each.tier, each.round): network.decode((folder.root / each.model_file).read_bytes())
            for each in (*summary.initial_models, *summary.rounds)
            if each.model_file
        }
        folders = device_folders(self.settings, folder)
        self.names = [device.folder.name for device in folders]
        self.spans = [device.profile().cut(device.labelled_history()) for device in folders]
        scales = dict.fromkeys(SHADOWS, 0.5) | dict.fromkeys(range(DEVICES, DEVICES + OUTSIDERS), 0.1)
        people = [
            each.profile.cut(LabelledHistory(each.signals, each.attack_episodes or AttackEpisodes.none()))
            for each in for_episodes(scales, self.settings.conditions, self.settings.seed + 1)
        ]
        self.shadows = [EpisodeDataset(DESIGN, spans, 0) for spans in people[: len(SHADOWS)]]
        self.outsiders = [spans.training for spans in people[len(SHADOWS) :]]

    def private_run(self, absences: Absences, last_tier: Tier = Tier.ESTIMATOR) -> PartyViews:
        settings = read_settings(None, seed=self.settings.seed, private=True)
        return record(settings, self._folder.devices, absences, last_tier)

    def new_days(self, tier: Tier, models: Models) -> Days:
        """Return HELD_DAYS days of each member that were not trained on."""
        people = [Days.of(each.validation, tier, _estimator(models), HELD_DAYS) for each in self.spans]
        return Days.joined(people, HELD_DAYS)

    def updates(self, tier: Tier) -> list[RoundUpdates]:
        """Return the open run's updates of the rounds that are attacked."""
        evidence = EvidenceFolder(self._folder.evidence)
        return [
            (
                self.models[tier, number - 1],
                [
                    network.decode(evidence.update_path(tier, number, name).read_bytes())
                    for name in self.names
                ],
            )
            for number in range(ROUND_STEP, ROUNDS + 1, ROUND_STEP)
        ]

    def shadow(self, tier: Tier, models: Models) -> Weights:
        """Train a model on the attacker's own people."""
        first = None if tier is Tier.ESTIMATOR else _estimator(models)
        *_, weights = rounds_of(DESIGN, self.shadows, first, ROUNDS, self.settings.seed + 1)
        return weights

    def on_last_model(self, tier: Tier, models: Models) -> list[str]:
        """Return how well a tier's last model shows the people and the days that it was trained on."""
        estimator, last = _estimator(models), models[tier, ROUNDS]
        compared = [(self.shadow(tier, models), last)]
        pairs = [
            (Days.of(each.training, tier, estimator, DAYS), Days.of(each.validation, tier, estimator, DAYS))
            for each in self.spans
        ]
        strangers = [Days.of(span, tier, estimator, HELD_DAYS) for span in self.outsiders]
        control = self._overfitted(pairs[0][0], estimator, last)
        return [
            auc(
                [later.gain(compared)[:HELD_DAYS].mean() for _, later in pairs],
                [days.gain(compared).mean() for days in strangers],
            ),
            by_day(pairs, lambda _, days: days.gain(compared)),
            by_day(pairs[:1], lambda _, days: days.gain([(last, control)])),
        ]

    def _overfitted(self, days: Days, estimator: Predictor, weights: Weights) -> Weights:
        """Overfit a model to these days. The classifier learns that they are benign, and others' not."""
        tier, examples = days.tier, days.examples
        if tier is Tier.CLASSIFIER:
            others = Days.of(self.outsiders[0], tier, estimator, HELD_DAYS).examples
            examples = Examples.joined([examples, Examples(others.windows, others.targets + 1)])
        schedule = TrainingSchedule(learning_rate=0.005, batch_size=128, epochs=60)
        return trainer(DESIGN.architecture(tier)).train(weights, examples, schedule, 0, stream(0, "control"))


def _estimator(models: Models) -> Predictor:
    return predictor(DESIGN, Tier.ESTIMATOR, models[Tier.ESTIMATOR, ROUNDS])


def rounds_column(attacker: Attacker, views: PartyViews, tier: Tier) -> list[str]:
    """Return each party's results on one tier of a private run, and open training's if nobody is absent."""
    attacks = ViewAttacks(views, attacker.new_days(tier, views.models))
    shares = [*map(attacks.on_shares, HOLDINGS), *attacks.on_fresh_shares()]
    if views.absences:
        return ["", *shares, attacks.across_absences()]
    in_clear = view_attacks.update_scores(attacker.new_days(tier, attacker.models), attacker.updates(tier))
    return [view_attacks.share_right(in_clear), *shares, ""]


def print_rounds(attacker: Attacker, private: PartyViews, absent: Mapping[str, PartyViews]) -> None:
    """Name the devices from the rounds: of both tiers with nobody absent, and else of the estimator."""
    columns = {tier.title(): rounds_column(attacker, private, tier) for tier in Tier}
    columns |= {name: rounds_column(attacker, views, Tier.ESTIMATOR) for name, views in absent.items()}
    shares = [f"{holder}, {kind}" for kind in ("the run's shares", "fresh shares") for holder in HOLDINGS]
    names = ["Provider, open training", *shares, "Member, the rounds' models"]
    header = ["Adversary and what it attacks", *columns]
    print_markdown("membership-devices", header, zip(names, *columns.values(), strict=True))


def print_leaving(attacker: Attacker, runs: Sequence[PartyViews]) -> None:
    """Pick out the days of a device that has left for good, in a run for each device."""
    tier = Tier.ESTIMATOR
    days, shadow = attacker.new_days(tier, attacker.models), attacker.shadow(tier, attacker.models)
    by_last = [-days.gain([(shadow, each.models[tier, ROUNDS])]) for each in runs]
    by_rounds = [-days.gain([(each.models[tier, LEAVES_AFTER], each.models[tier, ROUNDS])]) for each in runs]
    rows = [
        ["Member", f"The estimator of round {LEAVES_AFTER}", view_attacks.leavers_days(by_rounds)],
        ["Provider", "A shadow model", view_attacks.leavers_days(by_last)],
    ]
    header = ["Adversary", "Compares the final estimator with", "Days picked correctly: mean (range)"]
    print_markdown("membership-leaving", header, rows, text_columns=2)


def print_last_models(attacker: Attacker, private: PartyViews) -> None:
    """Tell members from other people, and days that were trained on from later ones, by the last models."""
    runs = {"open": attacker.models, "private": private.models}
    columns = [attacker.on_last_model(tier, models) for tier in Tier for models in runs.values()]
    questions = "Did this person take part?", "Was this day trained on?", "The same, overfitted (control)"
    header = ["Question", *(f"{tier.title()}, {name}" for tier in Tier for name in runs)]
    print_markdown("membership-final-models", header, zip(questions, *columns, strict=True))


def check_clear_text(runs: Sequence[PartyViews]) -> None:
    """Exit if what the provider reads in clear tells the devices apart, other than by their absences."""
    if differing := sum(map(view_attacks.differing_answers, runs)):
        sys.exit(f"The devices' answers to {counted(differing, 'request')} differ in clear.")
    if (sizes := {len(members) for views in runs for members in views.summed}) != {DEVICES}:
        sys.exit(f"The sums of scores covered {sorted(sizes)} devices.")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    logging.disable(logging.WARNING)
    attacker = Attacker(RunFolder.finished(Path(sys.argv[1])))
    private, turns = attacker.private_run({}, Tier.CLASSIFIER), list(enumerate(attacker.names))
    print_last_models(attacker, private)
    absent = {
        f"Absent for {counted(rounds, 'round')}": attacker.private_run(
            {name: range(first + 4 * turn, first + 4 * turn + rounds) for turn, name in turns}
        )
        for first, rounds in ((3, 1), (2, 3))
    }
    print_rounds(attacker, private, absent)
    left = [attacker.private_run({name: range(LEAVES_AFTER + 1, ROUNDS + 1)}) for name in attacker.names]
    print_leaving(attacker, left)
    check_clear_text([private, *absent.values()])


if __name__ == "__main__":
    main()
