"""What each kind of integration compiles to."""
