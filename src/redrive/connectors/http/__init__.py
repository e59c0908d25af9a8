"""JSON APIs as sources and targets. Every request that Redrive makes goes through `client`."""
