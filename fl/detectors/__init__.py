"""Holds the detector designs that a federation can train, and what they have in common."""
