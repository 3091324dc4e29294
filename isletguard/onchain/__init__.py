"""Opens a run's or a deployment's folder on its chain, and does the ledger's jobs in that folder."""
