"""The simulated artificial pancreas: patients, sensor, controller, pump, and attacks on them."""
