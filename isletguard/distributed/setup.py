"""Writes what a federation's hosts need: the SuperLink's certificate, and each node's folder and key."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import tomli_w
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePublicKey
from cryptography.x509 import GeneralName

from isletguard.core.errors import InputError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.display.progress import StageTimer
from isletguard.distributed.configs import RunConfig
from isletguard.distributed.credentials import (
    certify,
    link_names,
    make_node_key,
    read_public_keys,
    write_public_key,
)
from isletguard.distributed.folders import LinkFolder, NodeFolder
from isletguard.run.devices import device_folders, initialize_devices
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan


@dataclass(frozen=True)
class Parties:
    """The names for the SuperLink's certificate, and the sites that may connect."""

    link_names: Sequence[GeneralName]
    sites: Sequence[EllipticCurvePublicKey]
    """The keys of real sites. With none, the devices are simulated."""

    @classmethod
    def of(cls, hosts: Sequence[str] = (), key_files: Sequence[Path] = ()) -> Self:
        """Check the names by which other hosts reach the SuperLink, and read the sites' public keys."""
        return cls(link_names(hosts), read_public_keys(key_files))


def set_up(plan: RunPlan, folder: RunFolder, parties: Parties, stage: StageTimer) -> None:
    """Write the certificate, the simulated devices' folders, the nodes' keys and the run config.

    This happens only once: afterwards a device's folder may have gone to another host, and must not be made
    again.
    """
    link, settings = LinkFolder(folder), plan.settings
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
    keys = {f"site-{index:04}": key for index, key in enumerate(parties.sites, 1)}
    for device in device_folders(settings, folder):
        node = NodeFolder(device.folder)
        keys[device.folder.name] = make_node_key(node)
        write_atomic(node.authority, read_bytes(link.authority), public=True)
        write_atomic(node.deployment, read_bytes(folder.deployment), public=True)
    for name, key in keys.items():
        write_public_key(link.nodes / f"{name}.pub", key)
    write_atomic(link.run_config, tomli_w.dumps(RunConfig.of(settings).run_config()).encode())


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
