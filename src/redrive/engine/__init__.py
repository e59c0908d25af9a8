"""Capture, delivery, replay and the chores around them."""
