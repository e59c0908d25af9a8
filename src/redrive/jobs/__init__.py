"""Workers, which do what the ledger has due. This is the only place that imports DBOS."""
