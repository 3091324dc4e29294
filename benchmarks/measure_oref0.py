"""Measures a decision's CPU time with oref0's own sums and with the table, and compares the doses.

python -m benchmarks.measure_oref0
"""

import resource

import numpy as np

from isletguard.core.signals import Floats
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.loop import start_loop
from isletguard.simulator.oref0 import Oref0Controller
from isletguard.simulator.oref0_process import Oref0Process
from isletguard.simulator.patients import patient_name

PATIENTS, DAYS, SEED = 6, 2, 1000


def commanded_u(unmodified: bool) -> Floats:
    """Return each patient's commanded doses. Node has ended on return, so its time can be read."""
    names = [patient_name(index) for index in range(PATIENTS)]
    loop = start_loop(names, EVERYDAY, DAYS, SEED, "benchmark", Oref0Controller(Oref0Process(unmodified)))
    loop.advance()
    return loop.seen.commanded_u


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    print("| Insulin on board | Decisions | CPU ms for each | Doses that differ |\n|---|--:|--:|--:|")
    reference = None
    for name, unmodified in (("Summed by oref0", True), ("From the table", False)):
        before_s, doses_u = children_cpu_s(), commanded_u(unmodified)
        each_ms = 1000 * (children_cpu_s() - before_s) / doses_u.size
        differing = "" if reference is None else np.count_nonzero(doses_u != reference)
        reference = doses_u
        print(f"| {name} | {doses_u.size:,} | {each_ms:.1f} | {differing} |")


if __name__ == "__main__":
    main()
