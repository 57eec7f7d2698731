"""Reading a survey: its files, and its points by window."""
