"""Measures the harm that attacks cause, and how much of it a responding person and countermeasures avert.

`person` is the model of the response, and `harm` defines what is measured. `countermeasures` has the parts
of a guard, with the largest in `fallback`. `guarded_loop` steps them with the simulator, `watched_days` adds
a detector, and `trial` plays the evaluation's attacks and days. `evaluate` shows the results.
"""
