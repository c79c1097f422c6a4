"""What is stored between runs, and whether it is still current."""
