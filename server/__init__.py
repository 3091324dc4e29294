"""The provider's side of a federation.

`federation.py` leads a run, `rounds.py` aggregates each round of open training, and `rewards.py` decides pay.
"""
