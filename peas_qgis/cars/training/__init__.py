"""Training a detector on its own soft labels, and on the user's."""
