"""One module for each command, and the rooms that they share."""
