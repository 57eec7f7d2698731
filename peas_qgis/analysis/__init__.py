"""From maps to answers: accuracy, zones and change."""
