"""The artificial-pancreas controller: its loop, its attacks and its part in a federation."""
