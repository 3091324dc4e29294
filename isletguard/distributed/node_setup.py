"""Makes the folder with which a real site takes part in a federation."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from isletguard.clients.population import PatientData
from isletguard.clients.storage import DeviceFolder
from isletguard.core.errors import InputError
from isletguard.core.values import Document
from isletguard.distributed.credentials import make_node_key
from isletguard.distributed.folders import NodeFolder
from isletguard.fl.messages import DeviceName


class PatientSources(Document):
    """Where each numbered patient of a site was read from, so that the site can withdraw one."""

    format: str = "isletguard-patient-sources/1"
    sources: dict[str, str]


def check_node_folder(root: Path) -> None:
    """Refuse a folder that exists, or whose name a device cannot enrol under."""
    if root.exists():
        raise InputError(f"{root} already exists")
    try:
        TypeAdapter(DeviceName).validate_python(root.name)
    except ValidationError:
        raise InputError(
            f"{root.name!r} cannot name a device: use up to 64 of A-Z, a-z, 0-9, - and _"
        ) from None


def create_node(root: Path, patients: Mapping[str, PatientData]) -> NodeFolder:
    """Write a node's folder, with a new wallet and key. `patients` are by the paths of their records."""
    check_node_folder(root)
    node, device = NodeFolder(root), DeviceFolder(root)
    node.make_private(root)
    make_node_key(node)
    device.wallet()
    device.initialize_site(list(patients.values()))
    if device.is_site:
        numbered = (each.folder.name for each in device.patients())
        PatientSources(sources=dict(zip(numbered, patients, strict=True))).write(root / "patients.json")
    return node
