"""Files as sources and targets."""
