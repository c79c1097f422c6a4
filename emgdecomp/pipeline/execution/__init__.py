"""Where work runs. Nothing here can change a result."""
