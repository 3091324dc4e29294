"""Measures what differential privacy costs the detector on real people, and prints a Markdown table.

    python -m benchmarks.measure_differential_privacy RUN --train FILE... --others FILE... --out FOLDER

RUN is a run on the simulator. Every other row is a whole private run on --train, judged on --others. A larger
federation is emulated: the noise is scaled down to what it would be beside the sum of that many updates.
"""

import argparse
from pathlib import Path

from benchmarks.study_records import measure
from isletguard import api
from isletguard.analyses.evaluate.cases import injected_case
from isletguard.analyses.evaluate.standard_cases import INJECTIONS_PER_KIND
from isletguard.core.seeds import stream
from isletguard.fl.detectors.episodes.injection import INJECTIONS
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.private.privacy import MAX_DELTA
from isletguard.fl.vdaf.noise import epsilon_of, rho_of
from isletguard.records.people import read_people
from isletguard.run.folder import RunFolder

EMULATED = ((200, 8), (1000, 1), (1000, 8))  # people, and epsilon


def emulating(people: int, epsilon: float, real_people: int) -> float:
    """Return the epsilon at which `real_people` get as much noise each as `people` do at `epsilon`."""
    return epsilon_of(rho_of(epsilon, MAX_DELTA) * (people / real_people) ** 2, MAX_DELTA)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("--train", type=Path, nargs="+", required=True, metavar="FILE")
    parser.add_argument("--others", type=Path, nargs="+", required=True, metavar="FILE")
    parser.add_argument("--out", type=Path, required=True, help="where runs are kept, and found again")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    kinds, real = list(INJECTIONS) * INJECTIONS_PER_KIND, len(given.train)
    cases = [
        injected_case(signals, name, kinds, stream(given.seed, "study", Path(name).name), 0)
        for name, signals in read_people(given.others).items()
    ]

    def report(label: str, folder: Path) -> None:
        detector = Detector.load(RunFolder(folder).detector)
        finding = measure([(detector, case) for case in cases])
        result, rmse = finding.result, finding.forecasts[30].rmse_mg_dl
        crude, careful = (100 * (result.groups[name].episode_recall or 0) for name in ("crude", "careful"))
        alerts = result.false_alerts_per_day
        print(f"| {label} | {rmse:.2f} | {alerts:.2f} | {crude:.0f} | {careful:.0f} |", flush=True)

    print("| Training | RMSE at 30 minutes, mg/dL | Alerts a day | Crude, % caught | Careful, % caught |")
    print("|---|--:|--:|--:|--:|")
    report("Simulator only", given.run)
    epsilons = {f"{real} people, no noise": None, f"{real} people, ε = 8": 8.0}
    epsilons |= {f"{n:,} people (emulated), ε = {each}": emulating(n, each, real) for n, each in EMULATED}
    for label, epsilon in epsilons.items():
        if not (folder := given.out / f"epsilon-{epsilon or 0:.0f}").exists():
            api.run(out=folder, records=given.train, seed=given.seed, epsilon=epsilon, claim=False)
        report(label, folder)


if __name__ == "__main__":
    main()
