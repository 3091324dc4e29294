"""Foundations that import nothing else of ours: errors, stored values, files, seeds and signals."""
