"""The work that a worker, or `tick`, does as it comes due."""
