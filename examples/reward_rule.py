"""A reward rule of your own, which pays a base wage and a bonus for rounds in which a device helped.

From the shell, in this folder: isletguard run --reward reward_rule:wage_and_bonus
"""

from isletguard import api


def wage_and_bonus(work: api.Contributions):
    """Give 1 for each accepted update, and 1 more if it alone lowers the loss on the provider's data."""
    weights = work.accepted
    for each in work.rounds:
        for name in each.samples:
            weights[name] += each.utility([name]) > 0
    return weights


if __name__ == "__main__":
    run = api.run(reward=wage_and_bonus, clients=3, rounds=2, design="paper", data_scale=0.25, claim=False)
    print({device.name: device.notes for device in run.summary.devices})
    print(api.audit(run, reward=wage_and_bonus).verdict)
