"""The two aggregators of private training.

`protocol.py` is the provider's side and `helper.py` the helper's. Both keep their shares in an `Aggregator`.
"""
