"""The recipe of the shipped car detector. `make detector` runs it."""
