"""Bundles the exported detector: two LiteRT files, and a manifest with their design and threshold."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from isletguard.core.errors import InputError
from isletguard.core.values import OMITTED_IF_EMPTY, Value
from isletguard.fl.detectors.dataset import Models
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.network import Tier
from isletguard.fl.runtime import LiteModel

MANIFEST = "detector.json"


def file_name(tier: Tier) -> str:
    """Return the name of a tier's LiteRT file."""
    return f"{tier}.tflite"


class Manifest(Value):
    """Binds the two model files, by their hashes, to a design and a threshold."""

    format: Literal["isletguard-detector/1"] = "isletguard-detector/1"
    design: DetectorSpec
    threshold: float
    check_threshold: Annotated[float | None, OMITTED_IF_EMPTY] = None  # detectors of 0.2.0 lack it
    sha256: dict[Tier, bytes]


@dataclass(frozen=True)
class Detector:
    """Holds an exported detector's manifest, and the content of its files by name."""

    manifest: Manifest
    files: Mapping[str, bytes]

    @classmethod
    def assemble(
        cls,
        design: DetectorSpec,
        threshold: float,
        models: Mapping[Tier, bytes],
        check_threshold: float | None = None,
    ) -> Self:
        """Bundle two LiteRT models with a new manifest."""
        hashes = {tier: hashlib.sha256(models[tier]).digest() for tier in Tier}
        manifest = Manifest(
            design=design, threshold=threshold, check_threshold=check_threshold, sha256=hashes
        )
        files = {file_name(tier): models[tier] for tier in Tier}
        return cls(manifest, {MANIFEST: manifest.model_dump_json(indent=1).encode(), **files})

    @classmethod
    def parse(cls, files: Mapping[str, bytes]) -> Self:
        """Read a detector from its files' content, checking each model against the manifest's hash."""
        manifest = Manifest.stored(files[MANIFEST], MANIFEST)
        for tier in Tier:
            if hashlib.sha256(files[file_name(tier)]).digest() != manifest.sha256.get(tier):
                raise InputError(f"{file_name(tier)} is not the file that {MANIFEST} names")
        return cls(manifest, files)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read and check the detector in a folder."""
        try:
            files = {name: (folder / name).read_bytes() for name in (MANIFEST, *map(file_name, Tier))}
        except OSError as error:
            raise InputError(f"cannot read the detector's file {error.filename}: {error.strerror}") from error
        return cls.parse(files)

    @property
    def sha256(self) -> bytes:
        """The manifest's hash, which the chain records. Through the manifest it covers both models."""
        return hashlib.sha256(self.files[MANIFEST]).digest()

    def models(self) -> Models:
        """Start a new interpreter for each tier. Threads must not share them."""
        estimator, classifier = (LiteModel(self.files[file_name(tier)]) for tier in Tier)
        return Models(estimator, classifier, self.manifest.threshold, self.manifest.check_threshold)
