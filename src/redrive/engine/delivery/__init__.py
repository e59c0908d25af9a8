"""The one loop that takes batches through steps and records each outcome. `loop` is the way in."""
