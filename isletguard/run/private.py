"""Derives from a run's plan what private training needs, and sets up a helper on the same machine."""

from isletguard.fl.messages import FEWEST_EXAMPLES
from isletguard.fl.network import Tier
from isletguard.ledger.chain.deployment import Deployment
from isletguard.run.devices import device_folders, device_weights
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.server.private.helper import Helper


def equal_examples(plan: RunPlan) -> dict[Tier, int]:
    """Return how many examples every member draws in a round. It depends on nobody's data."""
    settings, requirements = plan.settings, plan.settings.detector.requirements
    if settings.round_examples:
        return dict.fromkeys(Tier, settings.round_examples)
    if plan.data == "records":
        return dict(requirements.recorded_examples)
    return {
        tier: max(round(count * settings.history_scale), FEWEST_EXAMPLES)
        for tier, count in requirements.simulated_examples.items()
    }


def local_helper(plan: RunPlan, folder: RunFolder, deployment: Deployment) -> Helper:
    """Open the helper in the run's folder. It pins the run's devices, and they pin it."""
    folder.make_private(folder.helper)
    members = {each.folder.name: each.member() for each in device_folders(plan.settings, folder)}
    keys = {
        name: members[name].public_keys().model_copy(update={"weight": weight})
        for name, weight in device_weights(plan.settings).items()
    }
    helper = Helper(folder.helper, deployment, keys, plan.settings.policy.quorum, plan.settings.epsilon)
    for each in members.values():
        if each.helper() is None:
            each.pin(helper.keys)
    return helper
