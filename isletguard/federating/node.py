"""A site's part: a SuperNode keeps the connection, and the installed ClientApp answers through it."""

import time
from contextlib import suppress
from typing import NoReturn

import tomli_w

from clients.home import Home
from fl.values import InputError
from isletguard import deployments
from isletguard.commands.output import say
from isletguard.federating import runtime
from isletguard.federating.children import children, vacant_port
from isletguard.federating.layout import NodeFolder
from isletguard.federating.node_app import app
from isletguard.federating.terms import NodeConfig
from ledger.chain import Chain
from ledger.files import write_atomic
from server.errors import FederationError

_PAUSE_S = 3


def take_part(node: NodeFolder, link: str, rpc: str, retries: int) -> NoReturn:
    """Until stopped. A SuperLink that starts again has forgotten its nodes, so they connect again."""
    if not (Home(node.root).is_furnished and node.key.is_file()):
        raise InputError(f"{node.root} is not a node's folder; make one with `node init`")
    for needed in (node.deployment, node.authority):
        if not needed.is_file():
            raise InputError(f"{needed} is missing; copy it from the public/ of the provider's run")
    deployment = deployments.load_on(Chain.connect(rpc), node)
    say(f"Training only on models that {deployment.provider} records on chain {deployment.chain_id}.")
    config = NodeConfig(home=node.root.resolve(), deployment=node.deployment.resolve(), rpc=rpc)
    failures = 0
    while True:
        answered, reason = _connect(node, link, config)
        failures = 0 if answered else failures + 1
        if failures > retries:
            raise FederationError(f"the SuperLink at {link} turned this node away: {reason}")
        say(f"Connecting again: {reason}")
        time.sleep(_PAUSE_S)


def _connect(node: NodeFolder, link: str, config: NodeConfig) -> tuple[bool, str]:
    """Whether any message came, and why the SuperNode ended."""
    with children() as started:
        service, answered = runtime.Service(vacant_port(), started.new_secret()), False
        config_file = started.scratch / "node.toml"
        write_atomic(config_file, tomli_w.dumps(config.model_dump(mode="json")).encode())
        options = [
            *("--superlink", link, "--root-certificates", node.authority),
            *("--auth-supernode-private-key", node.key, "--node-config", config_file),
            *service.options,
        ]
        supernode = started.start("the SuperNode", runtime.SUPERNODE, options, started.scratch / "log")
        if supernode.listens(service.port):
            with suppress(*runtime.LOST):
                for kind in runtime.answer_messages(service, app):
                    answered = True
                    say(f"Answered {kind}")
        started.end()
        return answered, supernode.last_words()
