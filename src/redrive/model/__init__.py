"""The words, types and protocols that every other package shares. Nothing here does I/O."""
