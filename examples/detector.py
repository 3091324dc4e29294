"""A detector of your own, judged on the same attacks as the trained one.

From the shell, in this folder: isletguard evaluate RUN --detector detector:jumps
"""

from isletguard import api


def jumps(baseline):
    """Learn a person's usual step from attack-free days, and score each row by its own step."""
    usual = baseline.glucose_mg_dl.diff().std()
    return lambda trace: trace.glucose_mg_dl.diff().abs() / usual


if __name__ == "__main__":
    run = api.run(clients=3, rounds=2, data_scale=0.03, claim=False)
    evaluated = api.evaluate(run, detector=jumps, retrain=False, guard=False, patients=2, days=2, episodes=1)
    print(evaluated.detectors[["episode_recall", "false_alerts_per_day"]])
