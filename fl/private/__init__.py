"""What the devices and both aggregators of private training must agree on.

See docs/reference/private-protocol.md.
"""
