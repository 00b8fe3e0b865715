"""One module for each command: it wires the parts together, and speaks to the user."""
