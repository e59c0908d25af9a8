"""What `Project` answers, laid out for a person."""
