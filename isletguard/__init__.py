"""IsletGuard: federated misbehaviour detection for artificial-pancreas controllers."""
