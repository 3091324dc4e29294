"""Checks that the summary's figures which no record binds agree with each other. It cannot show them true."""

from collections.abc import Iterator

from isletguard.audit.results import Failure
from isletguard.fl.network import Tier
from isletguard.ledger.rewards.allocation import anonymity
from isletguard.ledger.rewards.notes import MAX_POOL_SIZE
from isletguard.run.summary import PoolCover, Quality, Summary

_ROUNDING = 1e-12


def check_figures(summary: Summary) -> Iterator[Failure]:
    """Check that the summary's counts, scores and anonymity figures are consistent with each other."""
    # A round of private training without a quorum has no sum.
    devices, fewest = summary.config.clients, 0 if summary.config.private else 1
    for each in summary.rounds:
        if (
            min(each.accepted - fewest, each.refused, each.absent, each.unasked) < 0
            or each.accepted + each.refused + each.absent + each.unasked != devices
        ):
            reason = f"its accepted, refused and absent updates are not those of {devices} devices"
            yield Failure(reason, each.tier, each.round)
        if (each.validation_f1 is None) != (each.tier is Tier.ESTIMATOR or each.validation_loss is None):
            yield Failure("the classifier's rounds have an F1, and no others", each.tier, each.round)
        elif each.validation_f1 != (each.validation_confusion and each.validation_confusion.f1):
            yield Failure("its F1 does not follow from its confusion counts", each.tier, each.round)
    qualities: dict[str, Quality] = {}
    if classifier := summary.classifier:
        qualities = {"classifier": classifier, "classifier.before_export": classifier.before_export}
        qualities |= {f"classifier.baselines.{name}": each for name, each in classifier.baselines.items()}
    for name, quality in qualities.items():
        for key, value in Quality.of(quality.confusion):
            if getattr(quality, key) != value:
                yield Failure(f"the summary's {name}.{key} does not follow from its confusion counts")
    for index, pool in enumerate(summary.rewards.pools):
        if not _is_possible(pool, devices):
            yield Failure(f"no sharing of pool {index} among {devices} devices gives its stated anonymity")


def _is_possible(pool: PoolCover, devices: int) -> bool:
    """Return whether some sharing of a pool's notes among devices gives its stated anonymity.

    The entropy must lie between those of the least and the most even sharing with this largest part.
    """
    if not (1 <= pool.devices <= min(pool.notes, devices) and pool.notes <= MAX_POOL_SIZE):
        return False
    if not 0 < pool.largest_share <= 1:
        return False
    largest = round(pool.largest_share * pool.notes)
    rest, others = pool.notes - largest, pool.devices - 1
    if largest / pool.notes != pool.largest_share or not others <= rest <= others * largest:
        return False
    even = [(rest + position) // others for position in range(others)]
    uneven, spare = [], rest - others
    for _ in range(others):
        uneven.append(1 + min(spare, largest - 1))
        spare -= uneven[-1] - 1
    lowest, highest = (_effective_devices([largest, *counts]) for counts in (uneven, even))
    return lowest - _ROUNDING <= pool.effective_devices <= highest + _ROUNDING


def _effective_devices(holdings: list[int]) -> float:
    return anonymity([owner for owner, count in enumerate(holdings) for _ in range(count)]).effective_devices
