"""Checks a run folder against the chain. Nothing here trains, runs a model or writes a file."""
