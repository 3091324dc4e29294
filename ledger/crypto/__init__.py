"""Ring signatures, stealth keys and Merkle commitments. Nothing here knows a chain."""
