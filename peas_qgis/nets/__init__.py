"""What all the networks share: the device, the model file, inference and the training loop."""
