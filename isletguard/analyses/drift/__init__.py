"""Drift detection after Mahdi et al.: the experiment on APS streams, and users' own predictions."""
