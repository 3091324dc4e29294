"""A controller of your own: proportional and integral, with its state in a class.

From the shell, in this folder: isletguard simulate --controller controller:PI --out pi.csv
"""

import math

from isletguard import api


class PI:
    """Each simulated person gets an instance, which is called every five minutes and returns U/h."""

    def __init__(self):
        self.integral = 0.0

    def __call__(self, now: api.DeviceObservation) -> float:
        if math.isnan(now.glucose_mg_dl):
            return now.scheduled_u_per_h
        error = now.glucose_mg_dl - 120
        self.integral = 0.99 * self.integral + error
        multiple = 0 if now.glucose_mg_dl < 80 else 1 + error / 80 + self.integral / 20_000
        return now.scheduled_u_per_h * min(max(multiple, 0), 3)


if __name__ == "__main__":
    for name, controller in (("built in", "proportional"), ("PI", PI)):
        trace = api.simulate(patient="adolescent#003", days=2, controller=controller)
        print(f"{name}: {trace.true_glucose_mg_dl.between(70, 180).mean():.0%} in range")
