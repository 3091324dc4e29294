"""The detectors that a federation can train."""

from fl.paper.design import PaperDesign

Design = PaperDesign
