"""Builds report.html, the one page that shows all that is known about a run."""
