"""The reference model. It handles one record at a time, does no I/O, and imports nothing of Redrive."""
