"""Writes what a federation's hosts need: the SuperLink's certificate, and each node's folder and key."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import tomli_w
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePublicKey
from cryptography.x509 import GeneralName

from isletguard.clients.storage import DeviceFolder
from isletguard.core.errors import InputError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.display.progress import StageTimer
from isletguard.distributed.configs import RunConfig
from isletguard.distributed.credentials import (
    certify,
    make_node_key,
    read_public_keys,
    tls_names,
    write_public_key,
)
from isletguard.distributed.folders import HelperFolder, LinkFolder, NodeFolder
from isletguard.distributed.helper_setup import DEFAULT_ADDRESS, HelperAccess, create_helper, read_handed
from isletguard.distributed.node_setup import write_member_card
from isletguard.run.devices import device_folders, device_name, initialize_devices
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings


@dataclass(frozen=True)
class Parties:
    """The names for the SuperLink's certificate, the sites that may connect, and their helper."""

    link_names: Sequence[GeneralName]
    sites: Sequence[EllipticCurvePublicKey]
    """The keys of real sites. With none, the devices are simulated."""
    helper: HelperAccess | None = None

    @classmethod
    def of(
        cls, hosts: Sequence[str] = (), key_files: Sequence[Path] = (), helper: Path | None = None
    ) -> Self:
        """Check the names by which other hosts reach the SuperLink, and read the other parties' files."""
        access = read_handed(HelperAccess, helper) if helper else None
        return cls(tls_names(hosts, "link_name"), read_public_keys(key_files), access)


def set_up(plan: RunPlan, folder: RunFolder, parties: Parties, stage: StageTimer) -> None:
    """Write the certificate, the simulated devices' folders, the nodes' keys and the run config.

    This happens only once: afterwards a device's folder may have gone to another host, and must not be made
    again.
    """
    link, settings = LinkFolder(folder), plan.settings
    if parties.helper:
        parties.helper.write(link.helper_access)
    if link.run_config.exists():
        return
    if plan.data == "records":
        if not parties.sites:
            raise InputError("this run stopped before it had copied its sites' keys; name them with `sites=`")
        # Real sites hold their own data, so only the provider's validation data are simulated.
        settings = settings.model_copy(update={"clients": 0, "data_scale": settings.history_scale})
    with stage("simulate", settings.clients + 1) as advance:
        initialize_devices(plan.model_copy(update={"settings": settings}), folder, (), advance)
    certify(link, parties.link_names)
    keys, nodes = (
        list(parties.sites),
        [NodeFolder(device.folder) for device in device_folders(settings, folder)],
    )
    for node in nodes:
        keys.append(make_node_key(node))
        write_atomic(node.authority, read_bytes(link.authority), public=True)
        write_atomic(node.deployment, read_bytes(folder.deployment), public=True)
    if settings.private and nodes:
        _set_up_own_helper(settings, folder, nodes)
    for name, key in zip(key_names(plan), keys, strict=True):
        write_public_key(link.nodes / f"{name}.pub", key)
    write_atomic(link.run_config, tomli_w.dumps(RunConfig.of(settings).run_config()).encode())


def _set_up_own_helper(settings: Settings, folder: RunFolder, nodes: Sequence[NodeFolder]) -> None:
    """Make a helper for simulated devices, which hold nobody's data, and have each of them pin it."""
    helper, cards = HelperFolder(folder.helper), list(map(write_member_card, nodes))
    keys = create_helper(
        helper, DEFAULT_ADDRESS, cards, settings.weights, settings.policy.quorum, settings.epsilon
    )
    write_atomic(LinkFolder(folder).helper_access, read_bytes(helper.access))
    for node in nodes:
        DeviceFolder(node.root).member().pin(keys)


def key_names(plan: RunPlan) -> list[str]:
    """Return the names of the nodes' key files, in the order of the devices or sites."""
    indices = range(plan.settings.clients)
    return [f"site-{index + 1:04}" if plan.data == "records" else device_name(index) for index in indices]


def nodes_here(plan: RunPlan, folder: RunFolder) -> list[NodeFolder]:
    """Return the nodes whose folders are still in the run's folder."""
    return [
        NodeFolder(device.folder) for device in device_folders(plan.settings, folder) if device.is_initialized
    ]


def count_here(plan: RunPlan, folder: RunFolder) -> int:
    """Return how many nodes this machine will run once the set-up is complete."""
    if plan.data == "simulation" and not LinkFolder(folder).run_config.exists():
        return plan.settings.clients
    return len(nodes_here(plan, folder))
