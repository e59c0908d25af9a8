"""Self-hosted data integration in which no record is lost."""
