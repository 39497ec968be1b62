"""The search for a few terms that add up to a numeric label."""
