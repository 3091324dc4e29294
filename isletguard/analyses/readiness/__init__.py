"""Forecasts whether and when a learning detector is ready for release, after Al-Hamadi et al.

- `pipeline` is the entry point: `of_run`, `of_log`, `of_judgements` and `of_experiment`.
- `logs` reads a user's files, and `histories` holds misclassifications over time.
- `growth` fits the reliability growth model, and `forecast` turns the fit into a verdict.
- `betas` models a device's compliance, and `compliance` gives the chances of misjudging it.
- `experiment` repeats the paper's, on the simulated `events`. `published` holds the paper's figures.
- `results` defines the JSON, `tables` and `view` show it, and `command` is `isletguard readiness`.
"""
