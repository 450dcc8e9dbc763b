"""Training forecasters, and scoring them beside their baselines."""
