"""The detectors that a federation can train."""

from typing import Annotated

from pydantic import Field

from isletguard.fl.detectors.episodes.spec import EpisodeDesign
from isletguard.fl.detectors.paper.spec import PaperDesign

Design = Annotated[EpisodeDesign | PaperDesign, Field(discriminator="design")]
