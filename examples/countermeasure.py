"""A countermeasure of your own, compared with the default guard on the same attacks.

From the shell, in this folder: isletguard evaluate RUN --guard default+countermeasure:CheckAfterGap
"""

import numpy as np

from isletguard import api


class CheckAfterGap(api.Countermeasure):
    """Asks for a finger-stick when readings return after half an hour without any."""

    def wants_stick(self, guarded):
        missing = np.isnan(guarded.recent(guarded.loop.seen.glucose_mg_dl, 7))
        return missing[:, :-1].all(axis=1) & ~missing[:, -1]


if __name__ == "__main__":
    run = api.run(clients=3, rounds=2, data_scale=0.03, claim=False)
    guards = [("default", CheckAfterGap)]
    print(api.evaluate(run, guard=guards, retrain=False, patients=1, days=1, episodes=1).guards)
