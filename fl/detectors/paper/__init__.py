"""Implements the detector as Rahmadika et al. describe it, which spots one altered sample."""
