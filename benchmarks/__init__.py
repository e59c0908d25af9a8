"""Times Redrive beside the fastest other way to do the same job. Run it with scripts/benchmark."""
