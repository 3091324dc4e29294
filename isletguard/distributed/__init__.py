"""A federation on Flower's deployment runtime: the provider at a SuperLink, each device at a SuperNode."""
