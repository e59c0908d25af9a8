"""A project's YAML files as typed models."""
