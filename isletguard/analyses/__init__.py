"""Wires a run, or a user's files, to the analyses in `assurance`."""
