"""Maps of classes: their codes, what the codes mean, and how two maps pair."""
