"""Makes the folder with which a real site takes part in a federation."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from isletguard.clients.population import PatientData
from isletguard.clients.storage import DeviceFolder
from isletguard.core.errors import InputError
from isletguard.distributed.credentials import make_node_key
from isletguard.distributed.folders import NodeFolder
from isletguard.fl.messages import DeviceName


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


def create_node(root: Path, patient_data: PatientData) -> NodeFolder:
    """Write a node's folder, with one person's data and a new wallet and key."""
    check_node_folder(root)
    node, device = NodeFolder(root), DeviceFolder(root)
    node.make_private(root)
    make_node_key(node)
    device.wallet()
    device.initialize(patient_data)
    return node
