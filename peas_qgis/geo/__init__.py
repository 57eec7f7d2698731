"""Pure geometry and arithmetic on grids. Nothing here reads or writes a file."""
