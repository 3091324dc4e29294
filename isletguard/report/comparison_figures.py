"""Picks from a run the figures that a comparison shows. None of them is of fewer than three real people."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from isletguard.analyses.evaluate import view as evaluate
from isletguard.analyses.evaluate.results import Evaluation
from isletguard.core.files import read_bytes
from isletguard.core.values import Value
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary, are_too_few

# The baselines that stand beside a figure in the main table.
_MAIN_BASELINES = ("threshold", "last_value")


@dataclass(frozen=True)
class Measure:
    """One kind of figure: its key in CSV and JSON, and how a table shows it."""

    key: str
    topic: str
    label: str
    style: str  # a format specification
    is_main: bool = False
    baseline_of: str | None = None  # the key of the figure that it stands beside


Figures = Iterator[tuple[Measure, float | None]]


def figures_of(summary: Summary, folder: RunFolder) -> dict[Measure, float]:
    """Return the figures of a summary that is for anyone, and of the evaluations that the run keeps."""
    found = [*_quality(summary), *_evaluations(summary, folder), *_conduct(summary), *_cost(summary)]
    return {measure: value for measure, value in found if value is not None}


def _beside(measure: Measure, value: float | None, baselines: Mapping[str, float | None]) -> Figures:
    """Yield a figure, and then the same figure of each baseline."""
    yield measure, value
    for name, each in baselines.items():
        key, label = f"{measure.key}.{name}", f"{measure.label}: {name.replace('_', ' ')}"
        is_main = measure.is_main and name in _MAIN_BASELINES
        yield (
            Measure(key, measure.topic, label, measure.style, is_main, measure.key),
            each,
        )


def _field(measure: Measure, ours: Value, baselines: Mapping[str, Value]) -> Figures:
    """Yield the field that the measure's key ends in, of our detector and of each baseline."""
    name = measure.key.rpartition(".")[2]
    return _beside(
        measure, getattr(ours, name), {key: getattr(each, name) for key, each in baselines.items()}
    )


def _quality(summary: Summary) -> Figures:
    if episodes := summary.episodes:
        for measure in (
            Measure("episode_recall", "Attacks detected", "Attacks caught", ".1%", True),
            Measure("false_alerts_per_day", "Attacks detected", "False alerts a day", ".2f", True),
        ):
            yield from _field(measure, episodes, episodes.baselines)
    if classifier := summary.classifier:
        for name in ("f1", "accuracy", "precision", "recall"):
            measure = Measure(
                name, "Single steps classified", name.capitalize(), ".1%", name == "f1" and not episodes
            )
            yield from _field(measure, classifier, classifier.baselines)
    if estimator := summary.estimator:
        measure = Measure("rmse_mg_dl", "Error of the glucose forecast", "RMSE", ".2f", True)
        yield from _beside(measure, estimator.rmse_mg_dl, estimator.baselines)
        if later := estimator.at_30_min:
            measure = Measure("rmse_30_min_mg_dl", "Error of the glucose forecast", "RMSE at 30 min", ".2f")
            yield from _beside(measure, later.rmse_mg_dl, later.baselines)


def _evaluations(summary: Summary, folder: RunFolder) -> Figures:
    for name, analysis in evaluate.ANALYSES.items():
        if not (path := folder.evaluations / f"{name}.json").is_file():
            continue
        # 0.2.0 kept every result in the file for anyone.
        if not (result := analysis.for_anyone(Evaluation.stored(read_bytes(path), path), summary)):
            continue
        prefix, topic = f"evaluate.{name}", analysis.title
        for measure in (
            Measure(f"{prefix}.episode_recall", topic, "Attacks caught", ".1%"),
            Measure(f"{prefix}.false_alerts_per_day", topic, "False alerts a day", ".2f"),
        ):
            yield from _field(measure, result, result.baselines)
        yield Measure(f"{prefix}.episodes", topic, "Attacks tested", ",.0f"), result.episodes
        if result.guard:
            yield Measure(f"{prefix}.averted", topic, "Hazards averted", ".1%"), result.guard.averted


def _conduct(summary: Summary) -> Figures:
    topic, groups = (
        "Model updates and rewards",
        {name: each for name, each in summary.conduct.items() if each.devices},
    )
    is_real = summary.data == "records"
    if is_real and are_too_few(summary.config.clients):
        return
    for name in ("accepted", "refused"):
        total = sum(getattr(each, name) for each in summary.rounds)
        yield Measure(name, topic, f"Updates {name}", ",.0f", name == "refused"), total
    # One group's figures and the totals would give the other group's.
    if is_real and any(are_too_few(each.devices) for each in groups.values()):
        return
    for group, each in groups.items():
        refused = sum(each.refused.values())
        yield Measure(f"{group}_refused", topic, f"Refused updates of {group} devices", ",.0f"), refused
        yield Measure(f"{group}_notes", topic, f"Notes of {group} devices", ",.0f", True), each.notes
    least = min((each.notes for each in summary.devices if not each.hostile), default=None)
    yield Measure("least_honest_notes", topic, "Fewest notes of an honest device", ",.0f"), least


def _cost(summary: Summary) -> Figures:
    yield (
        Measure("gas", "Cost", "Total gas", ",.0f", True),
        sum(each.gas_used for each in summary.transactions),
    )
    yield Measure("gas_per_update", "Cost", "Gas for each update", ",.0f"), summary.gas_per_update
    yield Measure("seconds", "Cost", "Seconds", ",.0f", True), round(sum(summary.seconds.values()), 2)
