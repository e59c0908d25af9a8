"""Who may do what: so far, which calls a webhook admits."""
