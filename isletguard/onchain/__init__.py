"""Opens a folder on its chain, and keeps its books, wallets and deployments."""
