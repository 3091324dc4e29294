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
from isletguard.distributed.helper_setup import MemberCard, read_handed
from isletguard.fl.messages import DeviceName
from isletguard.fl.private.keys import HelperKeys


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
    write_member_card(node)
    device.initialize_site(list(patients.values()))
    if device.is_site:
        numbered = (each.folder.name for each in device.patients())
        PatientSources(sources=dict(zip(numbered, patients, strict=True))).write(root / "patients.json")
    return node


def write_member_card(node: NodeFolder) -> MemberCard:
    """Write the file for the helper's operator, with the node's name and its keys for private training."""
    card = MemberCard.of(node.root.resolve().name, DeviceFolder(node.root).member().public_keys())
    card.write(node.member_card, public=True)
    return card


def sends_patients_in_clear(node: NodeFolder) -> bool:
    """Return whether the node holds real people's records, and has pinned no helper."""
    device = DeviceFolder(node.root)
    return device.member().helper() is None and (device.is_site or device.profile().patient is None)


def choose_training(node: NodeFolder, helper: Path | None, *, private: bool) -> HelperKeys | None:
    """Apply the operator's choice of a helper, or of open training, and return the helper that is pinned.

    A node with real patients needs one of the two. A helper stays pinned until another choice is made.
    """
    member = DeviceFolder(node.root).member()
    if helper and not private:
        raise InputError("`helper=` is for private training; drop it or `private=False`")
    if not node.member_card.exists():
        write_member_card(node)
    if helper:
        member.pin(read_handed(HelperKeys, helper))
    elif not private:
        member.unpin()
    elif sends_patients_in_clear(node):
        raise InputError(
            f"{node.root} holds real patients: hand {node.member_card} to the helper's operator, and give "
            "the helper.json that they return as `helper=`; or let the provider see each update, which can "
            "tell whose data it comes from, with `private=False`"
        )
    return member.helper()
