"""Repeats the experiments of Rahmadika et al., and shows our figures beside theirs.

- `pipeline` is the entry point, and `config` says what to repeat.
- `experiments` simulates the `cohorts`, trains the `federations`, and tests the models (`measuring`).
- `game` solves the paper's Stackelberg game.
- `results` defines the JSON, and `published` holds the paper's figures.
- `tables`, `charts` and `view` show the results, and `command` is `isletguard reproduce`.
"""
