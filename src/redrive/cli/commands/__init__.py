"""One module for each group of commands. `app.GROUPS` lists them."""
