"""What the devices and both aggregators of private training must agree on. See docs/private-protocol.md."""
