"""An attack of your own, which reacts to the readings and overlaps a built-in one.

From the shell, in this folder: isletguard evaluate RUN --attack overdose_concealed+attack:HideTheFall
"""

from isletguard import api


class HideTheFall:
    """Let the controller see the reading fall by at most 1 mg/dL a step."""

    def __init__(self):
        self.shown = 0.0

    def __call__(self, now: api.AttackObservation) -> api.Tampering | None:
        floor = self.shown - 1
        self.shown = max(floor, now.glucose_mg_dl)
        return api.Tampering(glucose_mg_dl=floor) if now.glucose_mg_dl < floor else None


if __name__ == "__main__":
    attacks = {
        "no attack": None,
        "overdose": "overdose_concealed",
        "hidden": ("overdose_concealed", HideTheFall),
    }
    for name, attack in attacks.items():
        glucose = api.simulate(patient="adolescent#002", days=1, attack=attack).true_glucose_mg_dl
        print(f"{name}: {5 * (glucose < 70).sum()} minutes under 70 mg/dL")
