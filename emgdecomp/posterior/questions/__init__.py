"""What users ask of a finished fit: hypotheses, and how participants differ."""
