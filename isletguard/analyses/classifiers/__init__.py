"""Compares classifiers of attacks, after Ahmad and Shah."""
