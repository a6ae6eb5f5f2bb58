"""What the operator families stand on: the registry, attributes, calling conventions and shared rules."""
