"""Holds the two models, their windows and features, local training, metrics and export."""
