"""A run's ledger: the chain, the contracts on it, and the two accounts that send transactions."""

from dataclasses import dataclass
from pathlib import Path

from isletguard.folder import RunFolder
from ledger.accounts import own_account
from ledger.chain import Chain
from ledger.deployment import Deployment, deploy
from ledger.gas import Receipt
from ledger.pools import RewardPools
from ledger.registry import Registry
from ledger.relayer import Relayer
from ledger.sender import Sender


@dataclass(frozen=True)
class Connection:
    deployment: Deployment
    provider: Sender
    relayer: Relayer
    registry: Registry
    pools: RewardPools

    def receipts(self) -> list[Receipt]:
        return sorted(
            [*self.provider.receipts(), *self.relayer.sender.receipts()], key=lambda each: each.block
        )


def connect(folder: RunFolder) -> Connection:
    chain = Chain.embedded(folder.chain)
    provider = _sender(chain, folder.provider)
    deployment, _ = deploy(provider)
    deployment.save(folder.deployment)
    pools = RewardPools(chain, deployment)
    relayer = Relayer(pools, _sender(chain, folder.relayer))
    return Connection(deployment, provider, relayer, Registry(chain, deployment), pools)


def _sender(chain: Chain, folder: Path) -> Sender:
    return Sender(chain, own_account(folder / "account.json"), folder / "journal")
