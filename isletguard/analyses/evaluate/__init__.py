"""Evaluates a run's detector on episodes of attack, beside its baselines.

- `pipeline` is the entry point, and `evaluator` scores each detector in turn.
- `cases` defines what a detector is tested on, and `standard_cases` simulates the standard ones.
- `scoring`, `baselines`, `rule_baseline` and `own_detector` give the scores of our detector, the baselines
  and a user's own.
- `judging` turns scores into `results`, and `forecasting` measures the glucose forecasts.
- `tables`, `charts` and `view` show the results, and `command` is `isletguard evaluate`.
"""
