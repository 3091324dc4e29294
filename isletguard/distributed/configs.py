"""The configs with which the two sides start. Flower sends the run config to each node, and no more."""

import json
from pathlib import Path
from typing import Self

from flwr.app import UserConfig
from pydantic import Field

from isletguard.core.values import Value
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.run.settings import Settings


class RunConfig(Value):
    """All that a node takes from the provider."""

    design: DetectorSpec
    seed: int = Field(ge=0, lt=2**63)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Pick what the nodes need from a run's settings."""
        return cls(design=settings.detector, seed=settings.seed)

    @classmethod
    def read(cls, run_config: UserConfig) -> Self:
        """Parse and check Flower's run config."""
        return cls.model_validate(
            {"design": json.loads(str(run_config["design"])), "seed": run_config["seed"]}
        )

    def run_config(self) -> UserConfig:
        """Return Flower's run config, which holds only plain values."""
        return {"design": self.design.model_dump_json(), "seed": self.seed}


class NodeConfig(Value):
    """What a site tells its own SuperNode, which never passes it on."""

    home: Path
    deployment: Path
    rpc: str = Field(repr=False)
    open_training: bool = False
    """Whether the site's operator lets updates made from real patients go to the provider in clear."""
