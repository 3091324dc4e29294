"""Flower mods for a node on its own host, which sign its enrolment, and keep the finished detector."""

from pathlib import Path
from typing import cast

from flwr.app import Context, Message
from flwr.clientapp.typing import ClientAppCallable

from isletguard.core.files import write_atomic
from isletguard.distributed.credentials import read_node_key
from isletguard.distributed.folders import NodeFolder
from isletguard.distributed.site_keys import sign_enrolment
from isletguard.fl.detectors.manifest import MANIFEST, file_name
from isletguard.fl.messages import BODY, DETECTOR, Action, Enrolment, Invitation
from isletguard.fl.network import Tier
from isletguard.fl.private.messages import PrivateAction
from isletguard.server.exchange import body_of


def sign_enrolment_mod(message: Message, context: Context, answer: ClientAppCallable) -> Message:
    """Sign the node's enrolment with its key, by which the provider finds the site's weight."""
    reply = answer(message, context)
    if message.metadata.message_type == Action.ENROL:
        run_id, key = body_of(message.content, Invitation).run_id, read_node_key(_folder(context))
        signed = sign_enrolment(body_of(reply.content, Enrolment), run_id, key)
        reply.content.config_records[BODY]["json"] = signed.model_dump_json()
    return reply


def keep_detector_mod(message: Message, context: Context, answer: ClientAppCallable) -> Message:
    """Keep the detector that the device has checked against the chain and tested, since it is not public."""
    reply = answer(message, context)
    if message.metadata.message_type in (Action.TEST, PrivateAction.TEST):
        files = message.content.config_records[DETECTOR]
        for name in (*map(file_name, Tier), MANIFEST):
            write_atomic(_folder(context).detector / name, cast(bytes, files[name]))
    return reply


def _folder(context: Context) -> NodeFolder:
    return NodeFolder(Path(str(context.node_config["home"])))
