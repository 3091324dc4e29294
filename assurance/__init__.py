"""Evaluation of a detector."""
