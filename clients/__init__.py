"""The Flower client: a device's storage, its local training, and the simulated devices that cheat."""
