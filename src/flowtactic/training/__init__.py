"""Training, evaluation and the published studies."""
