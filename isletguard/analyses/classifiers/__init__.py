"""Compares classifiers of attacks on labelled files or a run's windows, after Ahmad and Shah.

- `pipeline` is the entry point: `on_files` and `on_run`.
- `reading` and `nsl_kdd` read files, and `windows` cuts a run's data, into the labelled `rows`.
- `names` and `models` list the classifiers. `hybrid` (with `rarity`) is the added one, and `bilstm` a run's
  own. `encoding` turns rows into their inputs.
- `comparison` trains and scores them, into `results`. `published` holds the paper's figures.
- `tables` and `view` show the results, and `command` is `isletguard classifiers`.
"""
