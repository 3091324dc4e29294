"""Anonymous incident reports: members, encryption, signing and the provider's inbox."""
