"""Ethereum: connections, the embedded chain, accounts, transactions and deployment."""

from isletguard.core.process import keeping_recursion_limit

# Importing py_ecc, as web3 does, allows more recursion than the stack holds. Deeply nested JSON would then
# crash the process where it should be refused.
with keeping_recursion_limit():
    import py_ecc  # noqa: F401
