"""Lists the detector designs that a federation can train, by the name in a manifest's `design`."""

from typing import Annotated

from pydantic import BeforeValidator, SerializeAsAny
from pydantic_core import PydanticKnownError

from isletguard.fl.detectors.base import BaseDetectorSpec
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.detectors.paper.spec import PaperSpec

DEFAULT_DESIGN = "episodes"
DESIGNS: dict[str, type[BaseDetectorSpec]] = {"episodes": EpisodeSpec, "paper": PaperSpec}


def _parse(fields: object) -> object:
    """Validate a design's settings with the class that their `design` names."""
    if not isinstance(fields, dict):
        return fields
    name = str(fields.get("design"))
    if name not in DESIGNS:
        known = ", ".join(map(repr, DESIGNS))
        raise PydanticKnownError(
            "union_tag_invalid", {"discriminator": "'design'", "tag": name, "expected_tags": known}
        )
    return DESIGNS[name].model_validate(fields)


# Any design. As the type of a pydantic field, it reads and writes each one that DESIGNS holds.
DetectorSpec = Annotated[BaseDetectorSpec, BeforeValidator(_parse), SerializeAsAny()]
