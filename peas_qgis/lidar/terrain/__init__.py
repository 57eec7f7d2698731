"""The ground under a survey or a surface model, and checks on the heights above it."""
