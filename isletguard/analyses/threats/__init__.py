"""Finds stealthy false-data injections: by proof after Haque et al. (SHChecker), or by a closed-loop search.

`pipeline` is the entry point of both, `config` holds their settings, and `results` defines their JSON.
`tables`, `charts` and `view` show the results, and `command` is `isletguard threats`.

The formal analysis of a table, which `analysis` leads:

- `readings` reads the table, and `dosing_case` simulates the built-in one.
- `fitting` fits the `decisions` and the `hulls`, which make up the `system` under attack.
- `formulas` and `polygons` write them in SMT-LIB, and `solving` asks Z3, helped by `hints`.
- `smallest` minimises an attack, `survey` sums up many, and `panels` picks what to draw.

The search against a run's detector: `loop_search` searches, and `closed_loop` simulates each candidate.
"""
