"""The detectors that a federation can train."""

from typing import Annotated

from pydantic import Field

from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.detectors.paper.spec import PaperSpec

DetectorSpec = Annotated[EpisodeSpec | PaperSpec, Field(discriminator="design")]
