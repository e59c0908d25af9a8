"""`kind: import`."""
