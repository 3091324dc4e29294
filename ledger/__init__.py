"""Round records, the content store and untraceable rewards on an Ethereum chain."""
