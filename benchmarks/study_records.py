"""Measures the detector on real people: in training, left out of it, alone, and trained on the simulator.

    python -m benchmarks.study_records --train FILE... [--others FILE...] --out FOLDER

Each model is a whole `isletguard run`, judged by its exported files at its own threshold. Each of --train is
left out in turn; --others never train. The first week of a record is its baseline.
"""

import argparse
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from isletguard.analyses.evaluate.cases import Case, injected_case
from isletguard.analyses.evaluate.charts import clarke_grid
from isletguard.analyses.evaluate.forecasting import judge_forecasts
from isletguard.analyses.evaluate.judging import judge
from isletguard.analyses.evaluate.results import DetectorResult, ForecastQuality
from isletguard.analyses.evaluate.scoring import CalibratedErrors, detector_scores, rule_flags
from isletguard.analyses.evaluate.standard_cases import INJECTIONS_PER_KIND
from isletguard.analyses.evaluate.tables import forecast_table
from isletguard.clients.population import PatientData, from_record
from isletguard.core.errors import InputError
from isletguard.core.seeds import stream
from isletguard.core.signals import Signals
from isletguard.display.progress import StageTimer
from isletguard.display.table import Table
from isletguard.display.terminal import print_tables
from isletguard.fl.detectors.episodes.blocks import glucose_alone
from isletguard.fl.detectors.episodes.injection import CONTROLS, INJECTIONS
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.private.terms import FEWEST_MEMBERS
from isletguard.pipeline.local import run
from isletguard.records.people import read_people
from isletguard.run.config import read_settings
from isletguard.run.plan import RunPlan


@dataclass(frozen=True)
class Finding:
    """A detector's results, and the quality of its forecasts by minutes ahead."""

    result: DetectorResult
    forecasts: Mapping[int, ForecastQuality]


def measure(pairs: Sequence[tuple[Detector, Case]]) -> Finding:
    """Judge each detector on its case, and pool the results."""
    runs = [(detector.models(), case) for detector, case in pairs]
    scored = [
        detector_scores(detector.manifest.design, models, case)
        for (detector, _), (models, case) in zip(pairs, runs, strict=True)
    ]
    forecasts = [(case, CalibratedErrors.of(models.estimator, case).forecasts_mg_dl) for models, case in runs]
    return Finding(judge(scored, [models.threshold for models, _ in runs]), judge_forecasts(forecasts))


def rules(cases: Sequence[Case]) -> Finding:
    """Judge the three plain rules on the cases."""
    return Finding(judge([rule_flags(case) for case in cases], 0.5), {})


def test_span_start(signals: Signals, patient_data: PatientData) -> int:
    """Return the step of the whole record at which a device's test span begins."""
    end = np.flatnonzero(~np.isnan(signals.glucose_mg_dl))[-1] + 1
    return int(end - (patient_data.signals.steps - patient_data.profile.test_from_step))


def compare_detectors(
    train: Mapping[str, Signals], others: Mapping[str, Signals], out: Path, seed: int
) -> dict[str, dict[str, Finding]]:
    """Train every detector of the comparison, and return the findings by table and row."""
    patients = {name: from_record(signals, name) for name, signals in train.items()}

    def trained(label: str, names: Sequence[str]) -> Detector:
        settings = read_settings(None, len(names), seed=seed, private=len(names) >= FEWEST_MEMBERS)
        plan = RunPlan(settings=settings, data="records" if names else "simulation")
        folder = plan.begin(out / label)
        run(plan, folder, StageTimer(), records=[[patients[name]] for name in names])
        return Detector.load(folder.detector)

    def case(name: str, signals: Signals, start: int = 0, kinds: Iterable[str] = INJECTIONS) -> Case:
        rng = stream(seed, "study", Path(name).name)
        return injected_case(signals, name, list(kinds) * INJECTIONS_PER_KIND, rng, start)

    everyone, simulated = trained("everyone", list(train)), trained("simulator", [])
    without = [
        trained(f"without-{index + 1}", [n for n in train if n != name]) for index, name in enumerate(train)
    ]
    alone = [trained(f"alone-{index + 1}", [name]) for index, name in enumerate(train)]
    people, unseen_by = {**train, **others}, [*without, *[everyone] * len(others)]
    whole = [case(name, signals) for name, signals in people.items()]
    controls = [case(name, signals, kinds=CONTROLS) for name, signals in people.items()]
    sensor_only = [case(name, glucose_alone(signals)) for name, signals in people.items()]
    late = [case(name, signals, test_span_start(signals, patients[name])) for name, signals in train.items()]
    left_out = list(zip(unseen_by, whole, strict=True))
    return {
        "Everyone, after their first week": {
            "Left out of training": measure(left_out),
            "Left out, glucose alone": measure(list(zip(unseen_by, sensor_only, strict=True))),
            "Trained on the simulator": measure([(simulated, each) for each in whole]),
            "Three plain rules": rules(whole),
        },
        "Controls": {
            "Left out of training": measure(list(zip(unseen_by, controls, strict=True))),
            "Three plain rules": rules(controls),
        },
        "Those who train, on their test spans": {
            "Federated, in training": measure([(everyone, each) for each in late]),
            "Federated, left out": measure(list(zip(without, late, strict=True))),
            "Each training alone": measure(list(zip(alone, late, strict=True))),
            "Three plain rules": rules(late),
        },
        "Each person, left out": {
            Path(name).stem: measure([pair]) for name, pair in zip([*train, *others], left_out, strict=True)
        },
    }


def table(title: str, findings: Mapping[str, Finding]) -> Table:
    """Lay findings out with one row for each."""

    def row(finding: Finding) -> list[str]:
        result = finding.result
        shares = [
            f"{100 * (each.episode_recall or 0):.0f}" for each in (result.attacks | result.groups).values()
        ]
        rmse = [
            f"{each.rmse_mg_dl:.2f} / {each.baselines['linear']:.2f}" for each in finding.forecasts.values()
        ]
        return [f"{result.false_alerts_per_day:.2f}", *shares, *rmse]

    first = next(iter(findings.values())).result
    header = ["", "Alerts a day", *first.attacks, *first.groups, "5 min / linear", "30 min / linear"]
    return Table(
        title, header, [[name, *row(each)] for name, each in findings.items()], "Caught in %; RMSE in mg/dL."
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--train", nargs="+", type=Path, required=True)
    parser.add_argument("--others", nargs="*", type=Path, default=[])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if len(given.train) < 2:
        parser.error("--train needs at least two people, to leave one out")
    try:
        people = list(read_people([*given.train, *given.others]).items())
        found = compare_detectors(
            dict(people[: len(given.train)]), dict(people[len(given.train) :]), given.out, given.seed
        )
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    forecasts = found["Everyone, after their first week"]["Left out of training"].forecasts
    print_tables(
        [*(table(*each) for each in found.items()), forecast_table(forecasts, "Forecasts, left out")]
    )
    (given.out / "clarke.svg").write_bytes(clarke_grid(forecasts).svg)
    as_json = {
        title: {
            name: each.result.model_dump()
            | {"forecasts": {m: f.model_dump(exclude={"histogram"}) for m, f in each.forecasts.items()}}
            for name, each in findings.items()
        }
        for title, findings in found.items()
    }
    (given.out / "study.json").write_text(json.dumps({"format": "isletguard-study/1", **as_json}, indent=1))


if __name__ == "__main__":
    main()
