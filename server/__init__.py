"""The provider: aggregation, round evidence and settlement."""
