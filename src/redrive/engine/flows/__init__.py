"""`kind: flow`."""
