"""Names the files of the SuperLink, of a node and of the helper."""

from dataclasses import dataclass
from pathlib import Path

from isletguard.run.folder import LedgerFolder, RunFolder

_AUTHORITY = "link-ca.pem"


@dataclass(frozen=True)
class LinkFolder:
    """The SuperLink's files in a run's folder."""

    run: RunFolder

    @property
    def root(self) -> Path:
        return self.run.provider / "link"

    @property
    def authority(self) -> Path:
        """The certificate by which nodes know the SuperLink."""
        return self.run.public / _AUTHORITY

    @property
    def certificate(self) -> Path:
        return self.root / "link.pem"

    @property
    def key(self) -> Path:
        return self.root / "link.key"

    @property
    def nodes(self) -> Path:
        """The folder with the public key of each node that may connect."""
        return self.root / "nodes"

    @property
    def run_config(self) -> Path:
        """Flower's run config. It is written last, so the set-up is complete if it is there."""
        return self.root / "run-config.toml"

    @property
    def log(self) -> Path:
        return self.root / "link.log"

    @property
    def helper_access(self) -> Path:
        """The provider's copy of the file that the helper's operator gave it."""
        return self.root / "helper-access.json"


@dataclass(frozen=True)
class NodeFolder(LedgerFolder):
    """A device's folder, with the further files that its SuperNode needs."""

    @property
    def authority(self) -> Path:
        return self.public / _AUTHORITY

    @property
    def key(self) -> Path:
        return self.root / "node.key"

    @property
    def public_key(self) -> Path:
        return self.root / "node.pub"

    @property
    def member_card(self) -> Path:
        return self.root / "member.json"

    @property
    def detector(self) -> Path:
        """The finished detector of the node's last run."""
        return self.root / "detector"

    @property
    def wallet(self) -> Path:
        return self.root / "wallet.json"

    @property
    def log(self) -> Path:
        return self.root / "node.log"


@dataclass(frozen=True)
class HelperFolder(LedgerFolder):
    """The folder of private training's helper for one run. `Helper` keeps its own files there too."""

    @property
    def roster(self) -> Path:
        return self.root / "roster.json"

    @property
    def public_keys(self) -> Path:
        """The file that each site pins."""
        return self.root / "helper.json"

    @property
    def access(self) -> Path:
        """The file for the provider."""
        return self.root / "access.json"

    @property
    def authority(self) -> Path:
        return self.root / "tls" / "ca.pem"

    @property
    def certificate(self) -> Path:
        return self.root / "tls" / "helper.pem"

    @property
    def key(self) -> Path:
        return self.root / "tls" / "helper.key"

    @property
    def log(self) -> Path:
        return self.root / "helper.log"
