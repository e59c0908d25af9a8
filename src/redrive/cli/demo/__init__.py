"""The example project of `redrive demo`."""
