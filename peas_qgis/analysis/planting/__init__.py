"""Where trees could be planted."""
