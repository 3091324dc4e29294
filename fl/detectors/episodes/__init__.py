"""Implements the default detector, which looks hours back to catch attacks that last."""
