"""Measures the harm that attacks cause, and how much of it a responding person and countermeasures avert.

- `harm` defines what is measured, and `person` and `fallback` model the response.
- `countermeasures` has the parts of a guard, and `choice` finds them by name.
- `guarded_loop` steps them with the simulator, and `watched_days` adds a detector.
- `trial` plays the attacks and days, and `standard_guards` is what `isletguard evaluate` runs.
"""
