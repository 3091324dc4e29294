"""A hostile device of your own, which teaches the detector that attacks are benign.

From the shell, in this folder: isletguard run --poisoned 1 --poison hostile_device:hide_attacks
"""

from isletguard import api


def hide_attacks(this: api.HostileRound):
    """Train the first tier honestly. In the second, label all as benign and double the change."""
    if this.tier == "estimator":
        return this.train()
    update = this.train(lambda windows, targets: (windows, 0 * targets))
    return {name: start + 2 * (update[name] - start) for name, start in this.model.items()}


if __name__ == "__main__":
    run = api.run(poison=hide_attacks, poisoned=1, rounds=2, design="paper", data_scale=0.25, claim=False)
    print(run.summary.conduct["hostile"])
