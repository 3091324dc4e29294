"""The detectors that a federation can train."""

from typing import Annotated

from pydantic import Field

from isletguard.fl.episodes.design import EpisodeDesign
from isletguard.fl.paper.design import PaperDesign

Design = Annotated[EpisodeDesign | PaperDesign, Field(discriminator="design")]
