"""The server: it turns requests into calls on `Project`. Each area has a module, and `app` joins them."""
