"""Questions about runs and records, and the shapes of their answers."""
