"""A generated town with exact truth, for the demo, the tests and scale runs."""
