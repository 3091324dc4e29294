"""Formats a comparison of classifiers as tables of text."""

from isletguard.analyses.classifiers import published
from isletguard.analyses.classifiers.names import BILSTM, BILSTM_RETRAINED, HYBRID
from isletguard.analyses.classifiers.results import ClassifierComparison
from isletguard.display.table import Table, percent
from isletguard.display.terminal import printable

_NONE = "–"
_NOTABLE_DIFFERENCE = 0.02
_LABELS_SHOWN = 10


def comparison_tables(comparison: ClassifierComparison) -> list[Table]:
    """Return the tables of quality and of counts, and those of new attacks and the paper if they apply."""
    tables = [_quality(comparison), _counts(comparison)]
    if comparison.source == "files" and comparison.unseen_attacks:
        tables.append(_unseen(comparison))
    return [*tables, _beside_the_paper(comparison)] if comparison.repeats_the_paper else tables


def _share(value: float | None) -> str:
    return _NONE if value is None else percent(value)


def _decimal(value: float | None) -> str:
    return _NONE if value is None else f"{value:.3f}"


def _quality(comparison: ClassifierComparison) -> Table:
    rows = [
        (name, *map(_share, (each.accuracy, each.precision, each.attack_recall, each.f1)), _decimal(each.auc))
        for name, each in comparison.results.items()
    ]
    rows.append(("always the majority class", percent(comparison.majority_accuracy), *[_NONE] * 4))
    training, test = comparison.training, comparison.test
    notes = [
        f"An attack is the positive class. The classifiers read {comparison.features:,} features. They were "
        f"trained on {training.rows:,} rows ({training.attacked:,} attacks), and tested on {test.rows:,} "
        f"({test.attacked:,} attacks)."
    ]
    if comparison.source == "files":
        labels = [label[:40] for label in {**training.attacks, **test.attacks}]
        more = f" and {len(labels) - _LABELS_SHOWN} more" if len(labels) > _LABELS_SHOWN else ""
        notes.append(f"These labels count as attacks: {printable(', '.join(labels[:_LABELS_SHOWN]))}{more}.")
    if comparison.left_out:
        notes.append(f"Columns left out: {printable(', '.join(comparison.left_out))}.")
    if repeated := comparison.test_rows_in_training:
        notes.append(f"Test rows with the very features of a training row: {repeated:,}.")
    if comparison.source == "run":
        notes.append(
            f"A row is the input for one five-minute step. {BILSTM} is the run's own classifier, which "
            "learnt from many more rows. Here it decides at a probability of 0.5, not at its alert threshold."
        )
    if BILSTM_RETRAINED in comparison.results:
        notes.append(f"{BILSTM_RETRAINED} learnt from the same rows as the others.")
    header = ("Classifier", "Accuracy", "Precision", "Attack recall", "F1", "AUC")
    return Table("Classifiers on the test rows", header, rows, " ".join(notes))


def _counts(comparison: ClassifierComparison) -> Table:
    rows = [
        (
            name,
            *(f"{count:,}" for _, count in each.confusion),
            *map(_decimal, (each.training_cpu_s, each.test_cpu_s)),
        )
        for name, each in comparison.results.items()
    ]
    note = "Times are CPU seconds on one thread, without preprocessing."
    if stopped := [name for name, each in comparison.results.items() if not each.converged]:
        note += f" These reached their limit of iterations before converging: {', '.join(stopped)}."
    header = (
        *("Classifier", "True positives", "False negatives", "False positives", "True negatives"),
        *("Training, s", "Test, s"),
    )
    return Table("Confusion counts and time", header, rows, note)


def _unseen(comparison: ClassifierComparison) -> Table:
    counts, unseen = comparison.test.attacks, comparison.unseen_attacks
    seen = [label for label in counts if label not in unseen]
    rows = [
        (
            name,
            *map(
                _share,
                (comparison.recall(name, seen), comparison.recall(name, unseen), each.false_alarm_share),
            ),
        )
        for name, each in comparison.results.items()
    ]
    note = (
        f"The training rows lack {len(unseen)} of the {len(counts)} attack types tested, which have "
        f"{sum(counts[label] for label in unseen):,} rows."
    )
    header = ("Classifier", "Recall, known types", "Recall, new types", "False positive rate")
    return Table("Attack types that training never showed", header, rows, note)


def _beside_the_paper(comparison: ClassifierComparison) -> Table:
    best = max(published.CONFUSIONS, key=lambda name: published.CONFUSIONS[name].accuracy)
    rows, apart = [], []
    for name, ours in comparison.results.items():
        listed = best if name == HYBRID else name
        theirs = published.CONFUSIONS[listed]
        difference = ours.accuracy - theirs.accuracy
        if abs(difference) > _NOTABLE_DIFFERENCE and name != HYBRID:
            apart.append(name)
        rows.append(
            (
                name,
                *map(percent, (ours.accuracy, theirs.accuracy)),
                f"{100 * difference:+z.2f}",
                *map(_share, (ours.attack_recall, theirs.recall)),
                _decimal(ours.auc),
                f"{published.AUCS[listed]:.2f}",
            )
        )
    notes = [
        "The paper's accuracy and recall of attacks are worked out from its counts. Its AUC for the four "
        "regressions is that of their verdicts, not of their scores."
    ]
    if HYBRID in comparison.results:
        notes.append(f"The {HYBRID} is ours, and stands beside the paper's best, {best}.")
    if apart:
        notes.append(f"These differ from the paper by over 2 points: {', '.join(apart)}.")
    if "elastic-net" in apart:
        notes.append("The paper's elastic net gives its counts at a tenth of the penalty that it states.")
    header = (
        *("Classifier", "Accuracy", "Paper's accuracy", "Difference, points"),
        *("Recall", "Paper's recall", "AUC", "Paper's AUC"),
    )
    return Table("Beside Ahmad and Shah's Table 5.2", header, rows, " ".join(notes))
