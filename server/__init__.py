"""The provider's side of a federation.

`federation.py` leads a run, `rounds.py` collects and aggregates each round, and `rewards.py` decides the pay.
"""
