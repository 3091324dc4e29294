"""Runs a site's part: a SuperNode keeps the connection, and the installed ClientApp answers through it."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import tomli_w
from flwr.app import Message

from isletguard.clients.app import redact_errors_mod
from isletguard.clients.storage import DeviceFolder
from isletguard.core.errors import FederationError, InputError
from isletguard.core.files import write_atomic
from isletguard.distributed.configs import NodeConfig
from isletguard.distributed.credentials import LOOPBACK, split_address
from isletguard.distributed.folders import NodeFolder
from isletguard.distributed.link_clock import clock_fault
from isletguard.distributed.node_app import app
from isletguard.distributed.node_setup import choose_training
from isletguard.distributed.supervisor import supervise, vacant_port
from isletguard.fl.messages import Action, Invitation
from isletguard.fl.private.messages import PrivateAction
from isletguard.flower import internals
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.rewards.commitments import PayStatement
from isletguard.ledger.rewards.pay_book import PayBook
from isletguard.ledger.rewards.pools import RewardPools
from isletguard.ledger.rewards.wallet import Wallet
from isletguard.onchain import deployments
from isletguard.server.exchange import body_of

_PAUSE_S = 3
_FORGOTTEN = "the SuperLink no longer knows this node, as happens when the provider restarts"
# For a message of a type that it does not know, the app raises before its own mods are reached.
_answer = partial(redact_errors_mod, answer=app)


def take_part(
    node: NodeFolder,
    link: str,
    rpc: str,
    retries: int,
    remark: Callable[[str], None],
    helper: Path | None = None,
    *,
    private: bool = True,
) -> Iterator[str]:
    """Answer the provider until stopped, and yield a line about each answer.

    The node connects again when it is turned away, up to `retries` times in a row, since a SuperLink that has
    restarted has forgotten its nodes. `remark` is told of the chain and the connection. `helper` and
    `private` are as in `choose_training`.
    """
    split_address(link, "link")
    if not (DeviceFolder(node.root).is_initialized and node.key.is_file()):
        raise InputError(f"{node.root} is not a node's folder; make one with `node init`")
    pinned = choose_training(node, helper, private=private)
    for needed in (node.deployment, node.authority):
        if not needed.is_file():
            raise InputError(f"{needed} is missing; copy it from the public/ of the provider's run")
    deployment = deployments.load_on(chain := Chain.connect(rpc), node)
    describe = partial(_describe, node, RewardPools(chain, deployment))
    remark(f"Training only on models that {deployment.provider} records on chain {deployment.chain_id}.")
    remark(
        f"Sending only shares, for the provider and the helper {pinned.address}."
        if pinned
        else "Sending each update to the provider in clear."
    )
    config = NodeConfig(
        home=node.root.resolve(), deployment=node.deployment.resolve(), rpc=rpc, open_training=not private
    )
    remark(f"Waiting for the SuperLink at {link}, for as long as it takes.")
    failures = 0
    while True:
        answered, reason = yield from _connect(node, link, config, describe)
        reason = clock_fault(link, node.authority) or reason
        failures = 0 if answered else failures + 1
        if failures > retries:
            raise FederationError(f"this node could not join the SuperLink at {link}: {reason}")
        remark(f"Connecting again: {reason}")
        time.sleep(_PAUSE_S)


def _connect(
    node: NodeFolder, link: str, config: NodeConfig, describe: Callable[[Message], str]
) -> Generator[str, None, tuple[bool, str]]:
    """Run one SuperNode until it ends; return whether any message came, and why it ended."""
    with supervise() as supervisor:
        service, answered = internals.FlowerService(LOOPBACK, vacant_port(), supervisor.new_secret()), False
        config_file = supervisor.scratch / "node.toml"
        write_atomic(config_file, tomli_w.dumps(config.model_dump(mode="json")).encode())
        options = [
            *("--superlink", link, "--root-certificates", node.authority),
            *("--auth-supernode-private-key", node.key, "--node-config", config_file),
            *service.options,
        ]
        supernode = supervisor.start(
            "the SuperNode", internals.SUPERNODE, options, supervisor.scratch / "log"
        )
        if supernode.listens(service.port):
            with suppress(*internals.LOST):
                for message, reply in internals.answer_messages(service, _answer):
                    answered = True
                    if not reply.has_error():
                        yield describe(message)
        supervisor.end()
        reason = supernode.last_log_line()
        return answered, _FORGOTTEN if "401 Unauthorized" in reason else reason


def _describe(node: NodeFolder, pools: RewardPools, message: Message) -> str:
    """Describe an answered message. Sites that compare the run's id know that none is trained apart."""
    if (kind := message.metadata.message_type) == Action.ENROL:
        return f"Enrolled in run {body_of(message.content, Invitation).run_id.hex()}"
    if kind in (Action.TEST, PrivateAction.TEST):
        return f"Answered {kind}. The finished detector is in {node.detector}"
    if kind == Action.SETTLE:
        return _describe_pay(node, pools, body_of(message.content, PayStatement).run_id)
    return f"Answered {kind}"


def _describe_pay(node: NodeFolder, pools: RewardPools, run_id: bytes) -> str:
    """Compare the wallet's notes with its statement. The provider is not told the result."""
    try:
        history = pools.history()
    except LedgerError as error:
        return f"Could not look for this node's notes; `wallet scan` does it later. {error}"
    (check,) = PayBook(node.wallet).check(Wallet.load(node.wallet).scan(history, run_id), history, run_id)
    return f"This node's wallet {check}"
