"""The accuracy and speed tables of the docs. `make bench` runs them all, and `ONLY=name` some."""
