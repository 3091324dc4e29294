"""Runs the provider's part: a SuperLink, a node for each device on this machine, and the ServerApp."""

from collections.abc import Callable, Sequence
from functools import partial

from isletguard.core.errors import FederationError
from isletguard.core.files import read_bytes
from isletguard.display.progress import StageTimer
from isletguard.distributed.configs import RunConfig
from isletguard.distributed.credentials import LOOPBACK, read_public_keys
from isletguard.distributed.folders import HelperFolder, LinkFolder
from isletguard.distributed.provider import linked_provider
from isletguard.distributed.setup import nodes_here
from isletguard.distributed.supervisor import ISLETGUARD, ChildProcess, Supervisor, supervise, vacant_port
from isletguard.flower import internals
from isletguard.onchain.connection import RunLedger
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.server.app import server_app

_COMPONENTS = {
    "serverapp": "isletguard.distributed.provider_app:app",
    "clientapp": "isletguard.distributed.node_app:app",
}


def train(
    plan: RunPlan,
    folder: RunFolder,
    ledger: RunLedger,
    rpc: str,
    port: int,
    stage: StageTimer,
    remark: Callable[[str], None],
) -> None:
    """Start the services, and run the federation to its end. Its result is left in the checkpoints."""
    link, here = LinkFolder(folder), nodes_here(plan, folder)
    keys = read_public_keys(sorted(link.nodes.glob("*.pub")))
    with supervise() as supervisor:
        service = internals.FlowerService(
            LOOPBACK, vacant_port(port), supervisor.new_secret(), read_bytes(link.authority)
        )
        options = [
            *("--ssl-certfile", link.certificate, "--ssl-keyfile", link.key),
            *("--ssl-ca-certfile", link.authority),
            *("--enable-supernode-auth", "--disable-runtime-dependency-installation"),
            *service.options,
        ]
        superlink = supervisor.start("the SuperLink", internals.SUPERLINK, options, link.log)
        try:
            with stage("link"):
                if not superlink.listens(service.port):
                    raise FederationError(superlink.exit_message())
                registered = internals.register(service, keys)
            elsewhere = plan.settings.clients - len(here)
            remark(f"SuperLink at {service.address}, for {len(here)} nodes here and {elsewhere} elsewhere.")
            nodes = [
                supervisor.start(
                    f"the node of {node.root.name}",
                    ISLETGUARD,
                    ["node", "start", "--link", service.address, "--rpc", rpc, node.root.resolve()],
                    node.log,
                )
                for node in here
            ]
            is_own = plan.settings.private and plan.data == "simulation"
            helper_address = _start_own_helper(supervisor, HelperFolder(folder.helper)) if is_own else None
            with stage("load"):
                provider = linked_provider(plan, folder, ledger, stage, remark, helper_address)
            internals.serve(
                service,
                server_app(lambda _: provider),
                _COMPONENTS,
                RunConfig.of(plan.settings).run_config(),
                registered,
                partial(_watch, nodes, plan.settings.clients - plan.settings.policy.quorum, set(), remark),
            )
        except internals.LOST as error:
            raise FederationError(
                superlink.exit_message()
                if superlink.has_ended
                else f"the SuperLink broke off the run: {error}"
            ) from error


def _start_own_helper(supervisor: Supervisor, helper: HelperFolder) -> str:
    """Start the helper of simulated devices in a process of its own, and return its address."""
    port = vacant_port()
    options = ["helper", "start", "--port", port, helper.root.resolve()]
    if not (child := supervisor.start("the helper", ISLETGUARD, options, helper.log)).listens(port):
        raise FederationError(child.exit_message())
    return f"{LOOPBACK}:{port}"


def _watch(
    nodes: Sequence[ChildProcess], dispensable: int, reported: set[str], remark: Callable[[str], None]
) -> None:
    """Report each local node that has ended, and raise if more than `dispensable` have.

    Flower takes a minute to miss a node, and never learns why it ended.
    """
    ended = [node for node in nodes if node.has_ended]
    if len(ended) > dispensable:
        raise FederationError(f"too few nodes are left for a quorum; {ended[-1].exit_message()}")
    for node in ended:
        if node.name not in reported:
            reported.add(node.name)
            remark(node.exit_message())
