"""What both networks share: the device, fast inference and the model file."""
