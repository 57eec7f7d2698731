"""Individual trees: the canopy, its tops, and the crown around each."""
