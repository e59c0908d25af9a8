"""Programs that do a workload without Redrive. Each runs as a process of its own."""
