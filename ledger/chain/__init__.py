"""Ethereum: connections, the embedded chain, accounts, transactions and deployment."""
