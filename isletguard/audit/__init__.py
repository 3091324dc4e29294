"""Checks a run folder against the chain. Nothing here trains, runs a model or changes the run."""
