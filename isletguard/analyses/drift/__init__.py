"""Detects model drift without true labels, from two classifiers' disagreement, after Mahdi et al.

- `pipeline` is the entry point of the experiment, and `config` holds its settings.
- `streams` simulates the data, `pair` defines the two classifiers, and `retraining` applies each policy.
- `experiment` measures them, beside River's detectors (`baselines`) and a run's monitor (`monitoring`).
- `predictions` is the entry point for a user's own table of labels.
- `explaining` describes each signal, and `results` defines the JSON.
- `tables` and `view` show the results, and `command` is `isletguard drift`.

The drift test itself is the monitor's: `isletguard.monitor.drift`.
"""
