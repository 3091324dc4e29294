"""The ClientApp of a SuperNode. The device, its chain and its contracts come from the node's own config."""

from functools import lru_cache

from flwr.app import Context
from pydantic import ValidationError

from isletguard.clients.app import client_app, redact_errors_mod
from isletguard.clients.device import Device
from isletguard.clients.private.member import Member
from isletguard.clients.storage import DeviceFolder
from isletguard.core.errors import DistrustError, InputError
from isletguard.core.plugins import plugins_in
from isletguard.core.process import configure_process
from isletguard.distributed.configs import NodeConfig, RunConfig
from isletguard.distributed.folders import NodeFolder
from isletguard.distributed.node_mods import keep_detector_mod, sign_enrolment_mod
from isletguard.distributed.node_setup import sends_patients_in_clear
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.registry import Registry
from isletguard.run.devices import open_device
from isletguard.run.settings import Settings


def _device_of(context: Context) -> Device | Member:
    """Return this node's device, which is opened once and kept between messages."""
    configure_process()
    try:
        config = NodeConfig.model_validate(context.node_config)
    except ValidationError:
        # Pydantic's own message quotes the values, of which one may hold a token.
        raise InputError(
            "the node config must give home, deployment and rpc, and may give open_training"
        ) from None
    try:
        run_config = RunConfig.read(context.run_config)
    except (KeyError, ValueError):
        raise DistrustError("the run config holds no design and seed that its version knows") from None
    if plugins_in(run_config.design):
        raise DistrustError("the run config names code, which a node never loads")
    return _open(config, run_config)


@lru_cache(maxsize=1)
def _open(config: NodeConfig, run_config: RunConfig) -> Device | Member:
    if sends_patients_in_clear(NodeFolder(config.home)) and not config.open_training:
        raise DistrustError(
            "it holds real patients, and its operator has pinned no helper for private training"
        )
    registry = Registry(Chain.connect(config.rpc), Deployment.load(config.deployment))
    settings = Settings(detector=run_config.design, seed=run_config.seed)
    return open_device(settings, DeviceFolder(config.home.resolve()), registry)


app = client_app(_device_of, [redact_errors_mod, sign_enrolment_mod, keep_detector_mod])
