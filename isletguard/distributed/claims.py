"""Ends a federation on one machine: the wallets hand their claims to a relayer in another process."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from isletguard.core.errors import FederationError
from isletguard.distributed.credentials import LOOPBACK
from isletguard.distributed.folders import NodeFolder
from isletguard.distributed.supervisor import ISLETGUARD, supervise, vacant_port
from isletguard.run.folder import RunFolder

# The time allowed for the wallets' processes to start, on top of their random delays.
_TIMEOUT = timedelta(minutes=5)


def claim(folder: RunFolder, nodes: Sequence[NodeFolder], rpc: str, window_s: float) -> None:
    """Start a relayer and a `wallet send` for each node, and wait until the claims are sent.

    The relayer brings the summary up to date, so the run's lock must be free.
    """
    port, closing = vacant_port(), datetime.now(UTC) + timedelta(seconds=2 * window_s) + _TIMEOUT
    common = ["--rpc", rpc, "--window", math.ceil(window_s)]
    with supervise() as supervisor:
        listen = ["--listen", "--port", port, "--closing", closing.isoformat(), "--folder", folder.root]
        relayer = supervisor.start(
            "the relayer", ISLETGUARD, ["relay", *listen, *common], supervisor.scratch / "log"
        )
        senders = [
            supervisor.start(
                f"the wallet of {node.root.name}",
                ISLETGUARD,
                [
                    *("wallet", "send", node.root.resolve(), "--wallet", node.wallet),
                    *("--to", f"http://{LOOPBACK}:{port}", *common),
                ],
                supervisor.scratch / node.root.name,
            )
            for node in nodes
            if node.wallet.exists() and relayer.listens(port)
        ]
        for sender in senders:
            if sender.process.wait() and not relayer.has_ended:
                raise FederationError(sender.exit_message())
        if relayer.process.wait():
            raise FederationError(relayer.exit_message())
