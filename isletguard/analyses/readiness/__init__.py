"""Whether a learning detector is ready for release, and when it will be (Al-Hamadi et al.)."""
