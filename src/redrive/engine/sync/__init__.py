"""Two-way sync.

`pairs` makes the routes, and `reading` captures what has changed. `dispatch` pairs a batch, and `crossing`
writes it by the rule in `merging`. `references` translates foreign keys, and `dependents` guards deletions.
"""
