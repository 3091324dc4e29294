"""What IsletGuard adds to Flower: a Grid in one process, and an executor for installed apps."""
