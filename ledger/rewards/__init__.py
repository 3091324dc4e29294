"""Untraceable rewards: pools of notes, their allocation, wallets and claims."""
