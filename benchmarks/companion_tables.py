"""Prints tables of docs/results/companion-papers.md from what the papers' commands print with --json."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.markdown_tables import print_markdown
from isletguard.analyses.classifiers import published
from isletguard.analyses.classifiers.names import HYBRID
from isletguard.analyses.classifiers.results import ROC_FALSE_ALARM_SHARES, ClassifierComparison
from isletguard.analyses.readiness.published import TABLE_4
from isletguard.analyses.readiness.results import Readiness, ReadinessExperiment
from isletguard.analyses.threats.results import LoopThreats
from isletguard.analyses.threats.shapes import SIGNS

HISTORIES = {"log": "Musa's log", "experiment": "The experiment's RF", "run": "A default run"}


def percent(share: float | None, decimals: int = 1) -> str:
    """Format a share as a percentage, or as a dash if there is none."""
    return "–" if share is None else f"{share:.{decimals}%}"


def print_classifiers(comparison: ClassifierComparison) -> None:
    """Print each classifier's scores on NSL-KDD beside the paper's, then the recall of new attack types."""
    rows = []
    for name, ours in comparison.results.items():
        paper = published.CONFUSIONS.get(name)
        accuracies = (percent(each, 2) for each in (ours.accuracy, paper.accuracy if paper else None))
        rates = map(percent, (ours.attack_recall, ours.false_alarm_share))
        rows.append((f"`{name}`", *accuracies, *rates, f"{ours.auc:.3f}"))
    header = ("Classifier", "Accuracy", "Paper's accuracy", "Attack recall", "False positive rate", "AUC")
    print_markdown("nsl-kdd", header, rows)

    new, rate = comparison.unseen_attacks, comparison.results[HYBRID].false_alarm_share
    known = [label for label in comparison.test.attacks if label not in new]
    assert rate is not None
    rows = [
        (
            f"`{name}`",
            *(percent(comparison.recall(name, labels)) for labels in (known, new)),
            percent(float(np.interp(rate, ROC_FALSE_ALARM_SHARES, comparison.results[name].roc))),
        )
        for name in (HYBRID, "gradient-boosting", "mlp")
    ]
    recalls = f"Recall, {len(known)} known types", f"Recall, {len(new)} new types"
    print_markdown("nsl-kdd-hybrid", ("Classifier", *recalls, f"Recall at {rate:.1%} false positives"), rows)


def print_backtests(results: Sequence[Readiness]) -> None:
    """Print the error of each history's forecast of its second half, beside the baselines' errors."""
    rows = []
    for each in results:
        assert each.backtest
        forecasts = (each.backtest, *each.backtest.baselines.values())
        rows.append((HISTORIES[each.source], *(f"{forecast.error:+.0%}" for forecast in forecasts)))
    header = ("History", "Growth model", "First half's mean rate", "First half's last rate")
    print_markdown("readiness-backtests", header, rows)


def print_experiment(experiment: ReadinessExperiment) -> None:
    """Print the readiness experiment by classifier, beside the paper's Table 4, and by attacker and noise."""
    rows: list[Sequence[object]] = [
        (
            name,
            *(percent(learner.cycles[index].rate, 2) for index in (0, -1)),
            f"{learner.forecast.target_time:,.0f}" if learner.forecast.target_time else "–",
            learner.forecast.verdict,
        )
        for name, learner in experiment.classifiers.items()
    ]
    rates = "Misclassified, first cycle", "Misclassified, last cycle"
    print_markdown("readiness-classifiers", ("Classifier", *rates, "Records to reach 1.5%", "Verdict"), rows)

    rows = []
    for each in experiment.attackers["reckless"]:
        if each.cycle in TABLE_4:
            risks = each.compliance.estimators["paper"]
            pairs = zip((each.rate, risks.p_fn, risks.p_fp), TABLE_4[each.cycle], strict=True)
            rows.append((each.cycle, *(f"{value:.4f}" for pair in pairs for value in pair)))
    names = (f"{whose} {name}" for name in ("λ", "p_fn", "p_fp") for whose in ("Our", "Paper's"))
    print_markdown("readiness-table-4", ("Cycle", *names), rows)

    cases = {name.capitalize(): cycles[-1] for name, cycles in experiment.attackers.items()}
    cases |= {
        f"Reckless, {level} noise": experiment.noise_levels[level] for level in ("low", "medium", "high")
    }
    rows = [
        (
            name,
            percent((each.confusion.caught + each.confusion.missed) / experiment.test_events),
            *(f"{risk:.3f}" for risk in (each.compliance.p_fn, each.compliance.p_fp)),
            f"{each.compliance.observed.p_fp:.3f}",
        )
        for name, each in cases.items()
    ]
    print_markdown(
        "readiness-attackers", ("Attacker", "Events attacked", "p_fn", "p_fp", "p_fp, counted"), rows
    )


def print_unflagged(searches: Sequence[LoopThreats]) -> None:
    """Print the worst glucose before any flag, beside the same hours under other conditions."""
    rows = []
    for search in searches:
        for harm, sign in SIGNS.items():
            attacks = [each for each in search.attacks if each.harm == harm]
            worst = attacks[np.argmin([sign * each.worst_mg_dl for each in attacks])]
            glucose = worst.no_attack_mg_dl, worst.worst_mg_dl, worst.plain_mg_dl, worst.no_detector_mg_dl
            rows.append((f"{search.max_change:.0%}", harm.capitalize(), *(f"{each:.0f}" for each in glucose)))
    header = ("No attack", "Worst unflagged", "Step or ramp, unflagged", "Worst, flagged or not")
    print_markdown("threats-unflagged", ("Largest change", "Aim", *header), rows, text_columns=2)


def print_guarded(searches: Sequence[LoopThreats]) -> None:
    """Print the worst glucose and the hazards that the search finds without the guard and with it."""
    rows = []
    for search in searches:
        assert search.guard
        for name, prefix in (("None", "no_guard_"), ("Default", "")):
            extremes = (getattr(search.guard, f"{prefix}{end}_mg_dl") for end in ("lowest", "highest"))
            minutes = [
                [getattr(each, f"{prefix}hazard_min") for each in search.guard.attacks if each.harm == harm]
                for harm in SIGNS
            ]
            hazards = (*map(np.count_nonzero, minutes), *map(sum, minutes))
            rows.append((f"{search.max_change:.0%}", name, *(f"{each:.1f}" for each in extremes), *hazards))
    counts = (f"{what} {where}" for what in ("Patients", "Minutes") for where in ("below 54", "above 250"))
    header = ("Largest change", "Guard", "Lowest", "Highest", *counts)
    print_markdown("threats-guarded", header, rows, text_columns=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classifiers", type=Path, help="of all classifiers on NSL-KDD")
    parser.add_argument(
        "--readiness",
        type=Path,
        nargs="+",
        default=[],
        help="of Musa's log, the experiment and a default run",
    )
    parser.add_argument(
        "--threats", type=Path, nargs="+", default=[], help="of a default run, for each limit"
    )
    given = parser.parse_args()
    if given.classifiers:
        print_classifiers(ClassifierComparison.stored(given.classifiers.read_bytes(), given.classifiers))
    if results := [Readiness.stored(file.read_bytes(), file) for file in given.readiness]:
        print_backtests(results)
        for each in results:
            if each.experiment:
                print_experiment(each.experiment)
    if searches := [LoopThreats.stored(file.read_bytes(), file) for file in given.threats]:
        print_unflagged(searches)
        print_guarded(searches)


if __name__ == "__main__":
    main()
