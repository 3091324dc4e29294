"""Stealthy false-data injections: proofs after Haque et al. (SHChecker), and a search in the closed loop."""
