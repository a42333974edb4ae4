"""Text, YAML, JSON Lines, cases and trajectories, in and out."""
