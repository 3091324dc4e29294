"""The limits on the cosines of a member's change, by design and tier.

They lie between what honest and hostile devices reached on seeds from 1000 on, and on real records.
"""

from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.network import Tier
from isletguard.fl.private.terms import CosineLimits

_MEASURED = {
    ("episodes", Tier.ESTIMATOR): CosineLimits(reference=0.05, previous=0.1, last_sum=0.9),
    ("episodes", Tier.CLASSIFIER): CosineLimits(reference=0.03, previous=0.015, last_sum=0.6),
    ("paper", Tier.ESTIMATOR): CosineLimits(reference=0.1, previous=0.1, last_sum=0.9),
    # Its devices' data are so alike that successive changes are soon unrelated.
    ("paper", Tier.CLASSIFIER): CosineLimits(reference=0.05, previous=None, last_sum=0.95),
}
_CAUTIOUS = CosineLimits(reference=0.03, previous=None, last_sum=0.98)


def cosine_limits(design: DetectorSpec, tier: Tier, examples: int) -> CosineLimits:
    """Return a tier's limits. With another model, schedule or more work, an honest change may turn round."""
    if (
        design.architecture(tier).own
        or design.schedule(tier) != design.default_schedule(tier)
        or examples > design.requirements.simulated_examples[tier]
    ):
        return _CAUTIOUS
    return _MEASURED.get((design.design, tier), _CAUTIOUS)
