"""Content addressing: IPFS CIDs, the local content store and a Kubo node."""
