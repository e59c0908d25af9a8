"""What a history runs on: a project, databases and an API."""
