"""Implements a device's part in a federation: its data, its local training and its Flower ClientApp."""
