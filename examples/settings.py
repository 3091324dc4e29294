"""Runs that differ in one setting, compared in a table.

From the shell: isletguard run --clients 6 --set participation=0.5 --set patients=child
"""

import pandas as pd

from isletguard import api

if __name__ == "__main__":
    small = {"clients": 6, "rounds": 2, "design": "paper", "data_scale": 0.1, "claim": False}
    runs = {share: api.run(participation=share, patients="child", **small) for share in (0.5, 1.0)}
    rows = {
        share: {"updates": run.rounds.accepted.sum(), "f1": run.summary.classifier.f1}
        for share, run in runs.items()
    }
    print(pd.DataFrame.from_dict(rows, orient="index").rename_axis("participation"))
