"""Two-way sync. `pairs` makes the routes, and `merging` holds the rule by which two rows become one."""
