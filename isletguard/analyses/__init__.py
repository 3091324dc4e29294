"""Holds the analyses, one folder each.

In each folder, `command.py` parses the command line, `pipeline.py` is where a Python caller starts, and
`results.py` defines the JSON. `view.py` defines the `Analysis` value (see `analysis.py`) through which the
command and a run's report show the results. The computation never imports tables, charts, view or command.

The folders share `intervals.py` for confidence intervals, and `retraining.py` for federated training in one
process.
"""
