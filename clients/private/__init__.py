"""A device's part in private training: it sends only shares, and opens only what the helper has signed."""
