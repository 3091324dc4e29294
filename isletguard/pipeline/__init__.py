"""A run in one process, and the parts that `isletguard.distributed` shares with it."""
