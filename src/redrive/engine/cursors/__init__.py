"""Reading only what has changed, for every kind of integration. `scan.Scan` is the way in."""
