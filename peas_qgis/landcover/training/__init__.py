"""Training a land cover model on noisy labels, by the PEAS method."""
