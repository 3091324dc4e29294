"""Measures the simulator's speed on 30 patients, beside simglucose's on one.

    python -m benchmarks.measure_simulator PYTHON

PYTHON is that of an environment with simglucose, whose pins do not fit ours. Both close the loop with a
basal-bolus controller, a sensor and meals, and step the patient by the minute. Imports are not timed.
"""

import subprocess
import sys
import time

from benchmarks.markdown_tables import print_markdown
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.loop import start_loop
from isletguard.simulator.patients import patient_name

PATIENTS, DAYS, THEIR_DAYS = 30, 10, 2
THEIRS = f"""
import time
from datetime import datetime, timedelta
from simglucose.actuator.pump import InsulinPump
from simglucose.controller.basal_bolus_ctrller import BBController
from simglucose.patient.t1dpatient import T1DPatient
from simglucose.sensor.cgm import CGMSensor
from simglucose.simulation.env import T1DSimEnv
from simglucose.simulation.scenario_gen import RandomScenario
from simglucose.simulation.sim_engine import SimObj

started = time.process_time()
patient, sensor = T1DPatient.withName("adult#001"), CGMSensor.withName("GuardianRT", seed=1)
meals = RandomScenario(datetime(2026, 1, 1), seed=1)
world = T1DSimEnv(patient, sensor, InsulinPump.withName("Insulet"), meals)
SimObj(world, BBController(), timedelta(days={THEIR_DAYS}), animate=False).simulate()
print(time.process_time() - started)
"""


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    printed = subprocess.run(
        [sys.argv[1], "-c", THEIRS], check=True, stdout=subprocess.PIPE, text=True
    ).stdout
    theirs_ms = 1000 * float(printed.split()[-1]) / THEIR_DAYS
    started = time.process_time()
    start_loop([patient_name(index) for index in range(PATIENTS)], EVERYDAY, DAYS, 0, "benchmark").advance()
    ours_ms = 1000 * (time.process_time() - started) / (PATIENTS * DAYS)
    rows = [
        ["IsletGuard", PATIENTS, DAYS, f"{ours_ms:,.0f}"],
        ["simglucose", 1, THEIR_DAYS, f"{theirs_ms:,.0f}"],
    ]
    print_markdown("simulator", ["Simulator", "Patients", "Days", "CPU time for a patient-day, ms"], rows)


if __name__ == "__main__":
    main()
