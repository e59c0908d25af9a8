"""Run seeded random histories against Redrive and a reference model, and report where they differ."""
