"""Opens a run's or a deployment's folder on its chain, for the commands that come after a run."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.core.locks import locked
from isletguard.display.progress import working
from isletguard.display.terminal import say
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.incidents.reports import Incidents, SignedReport
from isletguard.ledger.ipfs.kubo import Kubo
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.rewards.pools import RewardPools
from isletguard.onchain import deployments
from isletguard.onchain.access import ChainAccess, Payer
from isletguard.run.folder import LedgerFolder, RunFolder
from isletguard.run.summary import Summary


@dataclass(frozen=True)
class Session:
    """A run's or a deployment's folder, open on its chain."""

    chain: Chain
    deployment: Deployment
    folder: LedgerFolder
    key_folder: LedgerFolder
    """Where the provider's keys are: `folder`, unless that is a run on a shared deployment."""
    payer: Payer | None = None

    @cached_property
    def pools(self) -> RewardPools:
        return RewardPools(self.chain, self.deployment)

    @cached_property
    def incidents(self) -> Incidents:
        return Incidents(self.chain, self.deployment)

    @property
    def run(self) -> RunFolder | None:
        """The folder as a run's, or None unless it holds a finished run."""
        folder = RunFolder(self.folder.root)
        return folder if folder.summary.is_file() else None

    def run_id(self) -> bytes | None:
        """Return the id of the folder's run, or None unless it holds a finished one."""
        return bytes.fromhex(Summary.load(self.run).run_id) if self.run else None

    def unclaimed_wei(self) -> int:
        """Return what is unclaimed in the pools of the folder's run, or else of its whole deployment."""
        return self.pools.totals(self.run_id()).unclaimed_wei

    def provider(self) -> Sender:
        """Return the provider's sender, after checking that the key at hand is the provider's."""
        deployments.check_provider(self.key_folder, self.deployment, self.payer)
        return deployments.provider_sender(self.chain, self.payer, self.key_folder, self.folder)

    def relayer(self) -> Sender:
        """Return the sender for claims and reports: the user's key, or else the folder's relayer account."""
        own = self.folder.relayer
        return deployments.sender(
            self.chain, self.payer, own / "account.json", own / "journal", self.key_folder.account_lock
        )

    def own_relayer(self) -> Relayer:
        """Return the relayer of owners who send their own claims. Their key pays gas beyond the fees too."""
        return Relayer(self.pools, self.relayer(), at_a_loss=self.payer is not None)

    def file_report(self, relayer: Sender, report: SignedReport, kubo: Kubo | None) -> Receipt:
        """Store a signed report in the folder, pin it if there is an IPFS node, and file it."""

        def store(sealed: bytes) -> None:
            ContentStore(self.key_folder.sealed_reports).put(sealed)
            if kubo:
                kubo.pin(sealed)

        return self.incidents.relay(relayer, report, store)


def read_session(root: Path | None, access: ChainAccess) -> Session:
    """Open a folder for reading, or else the node's newest deployment. It needs no key and writes nothing."""
    folder, node = _locate(root, access)
    with working("read chain"):
        return _open(folder, node or Chain.embedded(folder.chain, read_only=True), access, None)


@contextmanager
def locked_session(root: Path | None, access: ChainAccess) -> Iterator[Session]:
    """Open a folder for sending transactions. Others that would change it wait until the block ends."""
    folder, node = _locate(root, access)
    payer = access.payer(node) if node else None
    with lock_folder(folder):
        with working("read chain"):
            session = _open(folder, node or Chain.embedded(folder.chain), access, payer)
        yield session


def lock_folder(folder: LedgerFolder) -> AbstractContextManager[None]:
    """Hold a folder's lock for a block, and tell the user if that means waiting."""
    return locked(folder.lock, waiting=lambda: say(f"Waiting for another process that uses {folder.root}."))


def _locate(root: Path | None, access: ChainAccess) -> tuple[LedgerFolder, Chain | None]:
    node = None if access.rpc is None else access.connect()
    if named := root or access.deployment:
        folder = LedgerFolder(named)
        chain_id = deployments.load(folder).chain_id
        if node is None and not folder.chain.exists():
            raise InputError(f"{named} holds no embedded chain; name a node of chain {chain_id} with `rpc=`")
        return folder, node
    if node is None:
        raise InputError("name a run's folder, or a node with `rpc=`")
    if found := deployments.find(node):
        return found, node
    if loss := deployments.loss(node):
        raise LedgerError(f"{loss} Use the node that has them, or deploy again.")
    raise InputError(
        f"./{deployments.DEPLOYMENTS} has no deployment on this node; name a folder, or deploy first"
    )


def _open(folder: LedgerFolder, chain: Chain, access: ChainAccess, payer: Payer | None) -> Session:
    if chain.damage:
        raise LedgerError(f"{chain.damage} Restore the file from a copy.")
    # Claiming only takes ether out, so a node that has lost old blocks must not prevent it.
    deployment = deployments.load_on(chain, folder, require_creations=False)
    return Session(chain, deployment, folder, key_folder_of(folder, chain, deployment, access), payer)


def key_folder_of(
    folder: LedgerFolder, chain: Chain, deployment: Deployment, access: ChainAccess
) -> LedgerFolder:
    """Return the folder that holds the provider's keys for this folder's deployment."""
    if not access.deployment:
        matching = (each for each in deployments.stored_for(chain) if deployments.load(each) == deployment)
        return next(matching, folder)
    named = LedgerFolder(access.deployment)
    if deployments.load(named) != deployment:
        raise InputError(f"{folder.root} does not use the deployment in {named.root}")
    return named
