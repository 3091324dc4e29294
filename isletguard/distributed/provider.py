"""Assembles the provider of a federation across hosts, with its helper and its sites' weights."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from isletguard.core.errors import FederationError, InputError
from isletguard.display.progress import StageTimer
from isletguard.distributed.credentials import read_public_keys
from isletguard.distributed.folders import LinkFolder
from isletguard.distributed.helper_client import HelperClient
from isletguard.distributed.helper_setup import HelperAccess
from isletguard.distributed.setup import key_names
from isletguard.distributed.site_keys import site_weights
from isletguard.fl.messages import Enrolment
from isletguard.onchain.connection import RunLedger
from isletguard.run.devices import device_weights
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan

if TYPE_CHECKING:
    from isletguard.server.federation import Provider


def linked_provider(
    plan: RunPlan,
    folder: RunFolder,
    ledger: RunLedger,
    stage: StageTimer,
    remark: Callable[[str], None],
    helper_address: str | None = None,
) -> "Provider":
    """Build the provider. In private training this waits for the helper, by default at its own address."""
    from isletguard.pipeline.provider import provider_of

    settings, link, helper, pinned = plan.settings, LinkFolder(folder), None, None
    weights = list(device_weights(settings).values())
    if settings.private:
        access = HelperAccess.read(link.helper_access)
        access = access.model_copy(update={"address": helper_address or access.address})
        helper = HelperClient(access, settings.clients, settings.timeout_s, remark)
        pinned = helper.connect(ledger.session.deployment).weights
        if sorted(pinned.values()) != sorted(weights):
            raise InputError(
                f"the helper has {len(pinned)} members of total weight {sum(pinned.values())}, and this run "
                f"{len(weights)} of {sum(weights)}; both need the same sites and `weights=`"
            )
    provider = provider_of(plan, folder, ledger, stage, helper)
    if not (settings.weights or settings.private):
        return provider
    by_name, files = dict(zip(key_names(plan), weights, strict=True)), sorted(link.nodes.glob("*.pub"))
    sites = list(zip(read_public_keys(files), (by_name.get(file.stem, 1) for file in files), strict=True))

    def weigh(enrolments: Collection[Enrolment]) -> dict[str, int]:
        given = site_weights(bytes.fromhex(plan.run_id), sites, enrolments)
        for name, weight in given.items():
            if pinned is not None and pinned.get(name) != weight:
                theirs = f"the weight {pinned[name]}" if name in pinned else "no place"
                raise FederationError(f"{name} has the weight {weight}, but {theirs} on the helper's roster")
        return given

    return replace(provider, weigh=weigh)
