"""A run in one process, and the parts that `federating` shares with it."""
