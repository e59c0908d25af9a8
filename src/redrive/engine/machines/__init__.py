"""What only several machines on one ledger need."""
