"""The detectors that a federation can train."""

from typing import Annotated

from pydantic import Field

from fl.episodes.design import EpisodeDesign
from fl.paper.design import PaperDesign

Design = Annotated[EpisodeDesign | PaperDesign, Field(discriminator="design")]
