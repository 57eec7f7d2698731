"""A tool's outputs: where they may go, what they record, and how they get there without harm."""
